// Describes the parts of a run that its trace does not cover.
#pragma once

#include <string>
#include <vector>

#include "reports/report.h"

namespace kappa::reports {

/// Whether a note of `report` marks any gap in coverage, or one of kind `gap`.
bool has_gap(const Report& report);
bool has_gap(const Report& report, model::CoverageGap gap);

/// Returns one statement for each note that is a gap in coverage, the most severe first.
std::vector<std::string> describe_gaps(const Report& report);

/// Returns why no budget can be judged on `report`, or "" if one can.
std::string get_unjudged_reason(const Report& report);

/// Whether the efficiencies may be printed. Activity that was not observed would count as useful.
bool has_reliable_efficiency(const Report& report);
/// Returns `factor` as a percentage, or "unknown" if the efficiencies of `report` are unreliable.
std::string format_efficiency(const Report& report, double factor);

/// The value of a note's "gap" in JSON.
std::string_view get_gap_name(model::CoverageGap gap);

}  // namespace kappa::reports
