// The options, input and output that `kappa diff` and `kappa scaling` share.
#pragma once

#include "cli/command.h"
#include "cli/output.h"
#include "pipeline/pipeline.h"
#include "reports/comparison/comparison.h"

namespace kappa::cli {

struct ComparisonOptions {
  pipeline::AnalysisOptions analysis;
  std::string format = "text";
  std::optional<std::filesystem::path> output;
};

/// Declares --format, -o and the analysis options.
void add_comparison_options(Command& command, ComparisonOptions& options);

/// Returns a report for each of `runs`, which are traces to analyse or saved JSON reports.
std::vector<reports::Report> load_runs(MpiSession& session,
                                       const std::vector<std::filesystem::path>& runs,
                                       const ComparisonOptions& options);

/// Writes `comparison` in `format` (text, json or markdown), and finishes `output`.
void write_comparison(Output& output, const auto& comparison, const std::string& format) {
  output.write_text(format == "json"
                        ? reports::format_comparison_json(comparison)
                        : reports::format_comparison_text(
                              comparison, {output.is_colour_enabled(), format == "markdown"}));
  output.commit_output();
}

}  // namespace kappa::cli
