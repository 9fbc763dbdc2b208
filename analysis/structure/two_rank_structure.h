#pragma once

#include <optional>

#include "analysis/structure/structure.h"

namespace kappa::analysis {

/// Returns whether the two ranks of `phase` form a halo exchange, a pipeline that sweeps in both
/// directions, or neither. Their message totals are the same in each case, so it uses the order of
/// the messages. Collective over the analysis processes, which all get the same result.
std::optional<Phase::Kind> classify_two_rank_phase(const model::Trace& trace, const Phase& phase);

}  // namespace kappa::analysis
