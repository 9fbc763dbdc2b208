// The part of `kappa analyze` that `kappa run` shares.
#pragma once

#include "cli/command.h"
#include "pipeline/pipeline.h"
#include "reports/budget.h"

namespace kappa::cli {

struct ReportOptions {
  std::string format = "text";
  std::optional<std::filesystem::path> output;
  unsigned detailed_count = 5;
  std::vector<reports::Report::Budget> budgets;
  std::vector<reports::Acceptance> acceptances;
  std::vector<std::filesystem::path> accept_files;
};

/// Declares --format, -o, the budgets and so on. See also shared_options.h.
void add_report_options(Command& command, ReportOptions& options);

/// Analyses a trace and prints its report. Returns the exit status: 1 where a budget is exceeded,
/// and 2 where one cannot be judged.
int analyze_and_report(MpiSession& session, const pipeline::AnalysisOptions& analysis,
                       const ReportOptions& options);

/// Throws InputError if the report would replace a file that the options name.
void check_report_path(const pipeline::AnalysisOptions& analysis, const ReportOptions& options);

/// Prints the gaps in coverage to standard error, for a format that cannot hold them.
void print_coverage_gaps(const reports::Report& report);

}  // namespace kappa::cli
