// Recognises the findings of one run in another, after the code may have been edited.
#pragma once

#include <vector>

#include "reports/report.h"

namespace kappa::reports {

/// One of the two is null where the other has no counterpart.
struct FindingPair {
  const Report::Finding* before;
  const Report::Finding* after;
};

/// Matches the findings of two runs. Every finding of both reports is in exactly one pair.
std::vector<FindingPair> pair_findings(const Report& before, const Report& after);

/// Returns the line of the waiting call, or 0 if at most its function is known.
int get_call_line(const Report::Finding& finding);

}  // namespace kappa::reports
