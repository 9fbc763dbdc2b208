#include "cli/run_analysis.h"

#include "base/installation.h"

namespace kappa::cli {

std::unique_ptr<pipeline::Analysis> run_analysis(
    MpiSession& session, const pipeline::AnalysisOptions& options,
    const std::function<void(pipeline::Analysis&)>& collective_work) {
  std::unique_ptr<pipeline::Analysis> analysis;
  session.run_distributed([&](const base::ProcessGroup& group) {
    analysis = pipeline::analyze_trace(options, group);
    if (collective_work) collective_work(*analysis);
  });
  return analysis;
}

std::unique_ptr<pipeline::Analysis> analyze_with_timelines(
    MpiSession& session, pipeline::AnalysisOptions options,
    const std::function<void(reports::Report&, const timeline::Run&)>& collective_work) {
  options.needs_timelines = true;
  return run_analysis(session, options, [&](pipeline::Analysis& analysis) {
    collective_work(analysis.report, {analysis.trace,
                                      analysis.waits,
                                      analysis.critical_path,
                                      {analysis.focus_begin, analysis.focus_end}});
  });
}

viewer::WebPage load_web_page() {
  return viewer::WebPage{base::get_installation_root() / "share/kappa"};
}

}  // namespace kappa::cli
