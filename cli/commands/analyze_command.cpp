#include "cli/commands/analyze_command.h"

#include <fmt/format.h>

#include "base/text/plain_text.h"
#include "cli/output.h"
#include "cli/protected_inputs.h"
#include "cli/run_analysis.h"
#include "cli/shared_options.h"
#include "reports/coverage.h"
#include "reports/formats/formats.h"
#include "reports/formatting.h"

namespace kappa::cli {

namespace {

reports::Report::Budget parse_budget(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  reports::Report::Budget budget;
  if (equals != std::string::npos) budget.rule = text.substr(0, equals);
  parse_value(text.substr(equals + 1), budget.limit_percent);
  return budget;
}

/// Returns the source root relative to the working directory, or "" if it is outside. A code host
/// resolves SARIF paths against its checkout, which is the working directory of a CI job.
std::string get_sarif_root(const source_mapper::SourceMap& sources) {
  const std::optional<std::filesystem::path> root = sources.get_root();
  if (!root) return "";
  const std::filesystem::path relative = std::filesystem::relative(*root);
  return relative.empty() || *relative.begin() == ".." ? "" : relative.string();
}

std::string render_report(const pipeline::Analysis& analysis, const ReportOptions& options,
                          base::PageStyle style) {
  const reports::Report& report = analysis.report;
  if (options.format == "json") return reports::format_json_report(report);
  if (options.format == "annotated") return reports::format_annotated_report(report, style);
  if (options.format == "csv") return reports::format_csv_report(report);
  if (options.format == "sarif")
    return reports::format_sarif_report(report, get_sarif_root(*analysis.sources));
  return reports::format_text_report(report, style, options.detailed_count);
}

}  // namespace

void add_report_options(Command& command, ReportOptions& options) {
  command.add_option("--format", "FORMAT", options.format, "The report's format")
      .set_choices({"text", "json", "annotated", "csv", "sarif", "html"});
  add_output_option(command, options.output);
  command.add_option("--top", "N", options.detailed_count,
                     "Findings that the text shows in full; 5 by default");
  command
      .add_custom_option(
          "--max-lost", "[RULE=]PERCENT",
          [&options](const std::string& text) { options.budgets.push_back(parse_budget(text)); },
          "End with status 1 if more of working time is lost; may be repeated")
      .is_repeatable = true;
  command
      .add_custom_option(
          "--accept", "FILE",
          [&options](const std::string& file) {
            options.accept_files.emplace_back(file);
            std::ranges::move(reports::read_acceptances(file),
                              std::back_inserter(options.acceptances));
          },
          "Findings that stay listed but leave the budgets; may be repeated")
      .is_repeatable = true;
}

void check_report_path(const pipeline::AnalysisOptions& analysis, const ReportOptions& options) {
  protect_by_type(options.output);
  protect_inputs(options.output, analysis);
  for (const auto& file : options.accept_files)
    protect_file(options.output, file, "an accept file");
}

void print_coverage_gaps(const reports::Report& report) {
  for (const std::string& statement : reports::describe_gaps(report)) {
    fmt::print(stderr, "kappa: {}\n", base::to_printable(statement));
  }
}

int analyze_and_report(MpiSession& session, const pipeline::AnalysisOptions& analysis_options,
                       const ReportOptions& options) {
  check_report_path(analysis_options, options);
  Output output{options.output};  // before the long work, so that a bad path fails at once
  std::unique_ptr<pipeline::Analysis> analysis;
  if (options.format == "html") {
    const viewer::WebPage page = load_web_page();
    std::string data;
    analysis = analyze_with_timelines(
        session, analysis_options, [&](reports::Report& report, const timeline::Run& run) {
          reports::apply_budgets(report, options.budgets, options.acceptances);
          data = viewer::format_page_data(report, run, timeline::TimelineIndex{run},
                                          viewer::DeliveryMode::file);
        });
    output.write_text(page.render_html(data));
  } else {
    analysis = run_analysis(session, analysis_options);
    reports::apply_budgets(analysis->report, options.budgets, options.acceptances);
    output.write_text(render_report(*analysis, options, {.colour = output.is_colour_enabled()}));
  }
  protect_sources(options.output, *analysis);
  output.commit_output();
  if (options.format == "csv" && options.budgets.empty()) print_coverage_gaps(analysis->report);

  int status = 0;
  for (const reports::Report::Budget& budget : analysis->report.budgets) {
    if (!budget.is_judged()) {
      fmt::print(stderr, "kappa: {}. {}\n", base::to_printable(reports::format_budget(budget)),
                 base::to_printable(budget.unjudged_reason));
      status = 2;
    } else if (budget.is_exceeded()) {
      fmt::print(stderr, "kappa: {}\n", base::to_printable(reports::format_budget(budget)));
      status = std::max(status, 1);
    }
  }
  return status;
}

Action set_up_analyze_command(Command& command) {
  auto analysis = std::make_shared<pipeline::AnalysisOptions>();
  auto report = std::make_shared<ReportOptions>();
  add_trace_argument(command, *analysis);
  add_report_options(command, *report);
  add_analysis_options(command, *analysis);
  return [=](MpiSession& session) { return analyze_and_report(session, *analysis, *report); };
}

}  // namespace kappa::cli
