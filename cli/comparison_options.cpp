#include "cli/comparison_options.h"

#include <fmt/format.h>

#include <fstream>

#include "base/input_error.h"
#include "cli/protected_inputs.h"
#include "cli/run_analysis.h"
#include "cli/shared_options.h"

namespace kappa::cli {

namespace {

namespace fs = std::filesystem;

/// Tells a JSON report from a trace by content, since both may have any name. A pipe cannot be an
/// archive, and no anchor file starts with '{' or a byte order mark.
bool is_saved_report(const fs::path& run) {
  if (fs::is_fifo(run)) return true;
  if (!fs::is_regular_file(run)) return false;
  char first = 0;
  std::ifstream{run} >> first;
  return first == '{' || first == '\xEF' || first == '\xFF' || run.extension() == ".json";
}

reports::Report load_run(MpiSession& session, const fs::path& run,
                         const ComparisonOptions& comparison) {
  pipeline::AnalysisOptions options = comparison.analysis;
  options.trace = run;
  protect_inputs(comparison.output, options);
  if (!is_saved_report(run)) {
    const std::unique_ptr<pipeline::Analysis> analysis = run_analysis(session, options);
    protect_sources(comparison.output, *analysis);
    return std::move(analysis->report);
  }
  if (options.region || options.time || options.iterations) {
    throw base::InputError{fmt::format(
        "{} is a saved report, which cannot be given a focus. Give its trace instead, or save "
        "both reports with that focus.",
        run.string())};
  }
  return reports::read_json_report(run);
}

}  // namespace

void add_comparison_options(Command& command, ComparisonOptions& options) {
  command.add_option("--format", "FORMAT", options.format, "The result's format")
      .set_choices({"text", "json", "markdown"});
  add_output_option(command, options.output);
  add_analysis_options(command, options.analysis);
}

std::vector<reports::Report> load_runs(MpiSession& session,
                                       const std::vector<std::filesystem::path>& runs,
                                       const ComparisonOptions& options) {
  std::vector<reports::Report> reports;
  reports.reserve(runs.size());
  for (const std::filesystem::path& run : runs) reports.push_back(load_run(session, run, options));
  return reports;
}

}  // namespace kappa::cli
