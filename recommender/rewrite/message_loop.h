// Makes the blocking message of each iteration of a loop non-blocking, with one wait after the
// loop.
#pragma once

#include "recommender/rewrite/split_call.h"

namespace kappa::recommender {

/// Returns the innermost loop around `call`, or null unless the call's peer or buffer may change in
/// it.
const source_mapper::Statement* find_message_loop(TransformContext& context,
                                                  const source_mapper::MpiCall& call);

/// Adds to `hint` the scenario, and the patch or its blocker, for `call` in `loop`. `path` is a
/// call path of `call`.
void overlap_loop_messages(TransformContext& context, const source_mapper::MpiCall& call,
                           const source_mapper::Statement& loop, model::CallPathId path,
                           Hint& hint);

}  // namespace kappa::recommender
