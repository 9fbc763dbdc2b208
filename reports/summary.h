// Selects the most important parts of a report.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reports/report.h"

namespace kappa::reports {

/// The kind of the note on time asleep or blocked, which the summary repeats.
inline constexpr std::string_view blocked_time_note = "blocked-time";

/// Returns the opening sentences of a report: the lost time, its causes and the best hint.
std::vector<std::string> summarize_report(const Report& report);

/// Returns the largest cause of `finding` and those with at least 5% of its loss, merged by source
/// line. Returns at most `limit`.
std::vector<Report::Cause> get_main_causes(const Report::Finding& finding, std::size_t limit = 3);
/// Returns the run's causes that cost at least `min_significant_share` of working time, merged by
/// source line.
std::vector<Report::Cause> get_main_causes(const Report& report);
/// Returns the call paths that each take at least 1% of the critical path.
std::span<const Report::CriticalPath::Entry> get_main_entries(const Report::CriticalPath& path);

}  // namespace kappa::reports
