// The backward pass: attributes each wait to the extra work that caused it.
#pragma once

#include <vector>

#include "analysis/focus.h"
#include "analysis/wait.h"

namespace kappa::analysis {

/// The waiting time of one wait class that the work of one call path on one location caused.
struct DelayCost {
  std::uint32_t wait_class;
  model::CallPathId path;  // where the extra work was done
  model::LocationId location;
  model::Ticks cost;
};

/// Returns the delay costs, sorted by wait class, path and location. `wait_classes` gives each wait
/// a class number of the caller's choice, consistent across processes, or `none` if the wait only
/// propagates cost. The costs of a class add up to the time of its waits within `focus`. Collective
/// over the analysis processes, which all get the same result.
std::vector<DelayCost> find_root_causes(const model::Trace& trace, const Waits& waits,
                                        const PerWaitValues& wait_classes, const Focus& focus);

}  // namespace kappa::analysis
