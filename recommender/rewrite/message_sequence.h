// Makes several blocking messages of one block non-blocking, with one wait for all.
#pragma once

#include "recommender/rewrite/split_call.h"

namespace kappa::recommender {

/// Adds to `hint` the patch and its scenario, or a blocker, for the calls in the block of `call`
/// that `is_member` accepts. `path` is a call path of `call`. Returns the lines of the first and
/// the last of them, or nothing if there is no such sequence.
std::optional<std::pair<int, int>> overlap_block_messages(
    TransformContext& context, const source_mapper::MpiCall& call,
    bool (*is_member)(const source_mapper::MpiCall&), model::CallPathId path, Hint& hint);

}  // namespace kappa::recommender
