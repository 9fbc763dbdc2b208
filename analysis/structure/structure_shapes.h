// Classifies a set of messages by its communication graph.
#pragma once

#include <optional>

#include "analysis/structure/structure.h"

namespace kappa::analysis {

/// Returns the phase that `flows` form, if any, with its kind, ranks, grid, master and volume set.
/// `flows` are sends and receives between different ranks. The function may sort them and merge
/// those that differ only in their path.
std::optional<Phase> recognise_shape(std::vector<Flow>& flows);

}  // namespace kappa::analysis
