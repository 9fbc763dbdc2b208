#pragma once

#include <vector>

#include "analysis/focus.h"

namespace kappa::analysis {

/// The increase of an accumulating counter on one location in one call path, excluding callees.
struct CounterSum {
  model::CallPathId path;
  model::LocationId location;
  std::uint32_t counter;  // index into Trace::counters
  double value;
};

/// Returns the sums within `focus`, sorted by path, location and counter. The increase between two
/// readings is spread evenly over the time between them. Collective over the analysis processes,
/// which all get the same result.
std::vector<CounterSum> sum_counters(const model::Trace& trace, const Focus& focus);

}  // namespace kappa::analysis
