#include <fmt/format.h>

#include "base/input_error.h"
#include "base/text/plain_text.h"
#include "cli/comparison_options.h"

namespace kappa::cli {

namespace {

/// Loads repetitions of one measurement. A run given twice would narrow the interval falsely, and
/// runs of different sizes would widen it.
std::vector<reports::Report> load_side(MpiSession& session,
                                       const std::vector<std::filesystem::path>& runs,
                                       const ComparisonOptions& options) {
  std::vector<reports::Report> reports = load_runs(session, runs, options);
  std::map<std::pair<double, double>, std::string> path_by_times;
  for (const reports::Report& report : reports) {
    const reports::Report::TraceSummary& trace = report.trace;
    const auto [existing, is_new] =
        path_by_times.try_emplace({trace.duration_s, trace.working_s}, trace.path);
    if (!is_new) {
      throw base::InputError{fmt::format("{} and {} are the same run. Give each run once.",
                                         existing->second, trace.path)};
    }
    if (const reports::Report::TraceSummary& first = reports.front().trace;
        trace.rank_count != first.rank_count) {
      throw base::InputError{
          fmt::format("{} has {} ranks and {} has {}. The runs of one side must be of one size.",
                      first.path, first.rank_count, trace.path, trace.rank_count)};
    }
  }
  return reports;
}

}  // namespace

Action set_up_diff_command(Command& command) {
  struct Options : ComparisonOptions {
    std::vector<std::filesystem::path> before;
    std::vector<std::filesystem::path> after;
    std::optional<double> max_slowdown;
  };
  auto options = std::make_shared<Options>();
  const auto add_side = [&command](const char* name, const char* list_option,
                                   std::vector<std::filesystem::path>& runs, const char* help) {
    Command::Option& argument = command.add_argument(name, runs, help);
    argument.is_repeatable = false;
    argument.alternative = list_option;
    command
        .add_option(
            list_option, "RUN...", runs,
            fmt::format("Several runs in place of {}, or besides it, for an interval", name))
        .takes_list = true;
  };
  add_side("BEFORE", "--before", options->before, "A trace, or a saved JSON report");
  add_side("AFTER", "--after", options->after, "The same, of the later run");
  command.add_option("--max-slowdown", "PERCENT", options->max_slowdown,
                     "End with status 1 if the working time grew by more");
  add_comparison_options(command, *options);
  return [options](MpiSession& session) {
    Output output{options->output};
    const std::vector<reports::Report> before = load_side(session, options->before, *options);
    const std::vector<reports::Report> after = load_side(session, options->after, *options);
    reports::Difference difference = reports::compare_runs(before, after);
    difference.max_slowdown_percent = options->max_slowdown;
    write_comparison(output, difference, options->format);
    if (const std::string reason = difference.get_unjudged_reason(); !reason.empty()) {
      throw base::InputError{"--max-slowdown cannot be judged. " + base::to_printable(reason)};
    }
    if (!difference.is_exceeded()) return 0;
    fmt::print(stderr, "kappa: the run is {:.2f}% slower, over the budget of {}%\n",
               difference.slowdown_percent.value_or(0), options->max_slowdown.value_or(0));
    return 1;
  };
}

}  // namespace kappa::cli
