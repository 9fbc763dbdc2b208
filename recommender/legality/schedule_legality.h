#pragma once

#include "recommender/transform_context.h"

namespace kappa::recommender {

/// Returns the reason why the result of the worksharing loop `directive` may depend on which thread
/// runs which iteration, or on their order.
std::optional<Blocker> check_schedule_change(TransformContext& context,
                                             const source_mapper::Statement& directive);

}  // namespace kappa::recommender
