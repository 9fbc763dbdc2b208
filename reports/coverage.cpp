#include "reports/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "reports/formatting.h"

namespace kappa::reports {

bool has_gap(const Report& report) {
  return std::ranges::any_of(
      report.notes, [](const Report::Note& note) { return note.gap != model::CoverageGap::none; });
}

bool has_gap(const Report& report, model::CoverageGap gap) {
  return std::ranges::contains(report.notes, gap, &Report::Note::gap);
}

std::vector<std::string> describe_gaps(const Report& report) {
  constexpr std::pair<model::CoverageGap, std::string_view> prefixes[] = {
      {model::CoverageGap::damaged, "The trace is damaged and incomplete. "},
      {model::CoverageGap::incomplete, "The trace is incomplete. "},
      {model::CoverageGap::not_observed, ""}};
  std::vector<std::string> statements;
  for (auto [gap, prefix] : prefixes) {
    for (const Report::Note& note : report.notes) {
      if (note.gap == gap)
        statements.push_back(std::string{std::exchange(prefix, "")} + note.message);
    }
  }
  return statements;
}

std::string get_unjudged_reason(const Report& report) {
  if (has_gap(report)) return fmt::to_string(fmt::join(describe_gaps(report), " "));
  const bool has_working_time = report.trace.working_s > 0 && report.trace.cpu_location_count > 0;
  return has_working_time ? "" : "There is no working time between start-up and shut-down.";
}

bool has_reliable_efficiency(const Report& report) {
  if (has_gap(report, model::CoverageGap::damaged) ||
      has_gap(report, model::CoverageGap::not_observed)) {
    return false;
  }
  // A perfect figure for an incomplete trace only means that it shows no parallel work.
  return report.trace.working_s > 0 && (!has_gap(report) || report.efficiency.parallel < 0.995);
}

std::string format_efficiency(const Report& report, double factor) {
  return has_reliable_efficiency(report) ? base::format_percent(factor) : "unknown";
}

std::string_view get_gap_name(model::CoverageGap gap) {
  constexpr std::array names{"none", "incomplete", "damaged", "not-observed"};
  return names.at(base::to_index(gap));
}

}  // namespace kappa::reports
