// Whether the iterations of a loop can run in any order.
#pragma once

#include "source-mapper/dependence/effects.h"

namespace kappa::source_mapper {

/// Two accesses, at least one a write, that different iterations may make to the same bytes.
struct Dependence {
  AccessSite earlier;
  AccessSite later;
};

/// Returns the first loop-carried dependence of the `loop_count` perfectly nested loops from `loop`
/// inwards. Ignores memory that lives for one iteration, objects that `is_excluded` accepts, and
/// updates with a common operator under a critical or atomic directive.
std::optional<Dependence> find_dependence(EffectAnalysis& effects, const Statement& loop,
                                          int loop_count,
                                          const std::function<bool(const Variable*)>& is_excluded);

}  // namespace kappa::source_mapper
