// Checks whether two MPI calls can be reordered without changing which messages match, or what a
// message synchronises.
#pragma once

#include "recommender/transform_context.h"

namespace kappa::recommender {

enum class Direction : char { earlier, later };

/// Finds anything in the program that could observe the order in which ranks complete their MPI
/// calls: wildcards, polls, ready or buffered sends, files, output and shared memory. `origin` is
/// the call to be moved.
std::optional<Blocker> find_order_observer(TransformContext& context,
                                           const source_mapper::Statement& origin);

/// Returns the reason why the start of `moved` cannot come before `crossed` (Direction::earlier),
/// or its completion after it (Direction::later).
std::optional<Blocker> check_call_order(TransformContext& context,
                                        const source_mapper::MpiCall& moved, Direction direction,
                                        const source_mapper::MpiCall& crossed);

/// Returns the reason why the receive `second` cannot be posted while the earlier receive `first`
/// is incomplete.
std::optional<Blocker> check_early_post(TransformContext& context,
                                        const source_mapper::MpiCall& first,
                                        const source_mapper::MpiCall& second);

/// Whether two arguments of MPI calls are proved to have different values, neither of them a
/// wildcard.
bool are_values_different(TransformContext& context, const source_mapper::Argument* first,
                          const source_mapper::Argument* other);

/// Whether `call` reduces with an operation that may run the program's own code.
bool may_run_user_operation(TransformContext& context, const source_mapper::MpiCall& call);

}  // namespace kappa::recommender
