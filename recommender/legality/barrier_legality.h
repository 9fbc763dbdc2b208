#pragma once

#include "recommender/transform_context.h"

namespace kappa::recommender {

/// Returns the reason why the barrier at the end of the worksharing `construct` is needed under
/// some schedule, if there is one.
std::optional<Blocker> check_barrier_removal(TransformContext& context,
                                             const source_mapper::Statement& construct);

/// Finds a conflict between the worksharing loop `construct` and the code that no barrier separates
/// from it. Such a conflict may become a race if iterations are assigned to other threads.
std::optional<Blocker> check_concurrent_code(TransformContext& context,
                                             const source_mapper::Statement& construct);

/// Whether `construct` is the last code to run in its parallel region.
bool ends_its_region(const source_mapper::Statement& construct);

}  // namespace kappa::recommender
