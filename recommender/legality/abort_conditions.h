// The conditions under which a statement aborts, and the memory that they depend on.
#pragma once

#include "recommender/transform_context.h"

namespace kappa::recommender {

struct AbortCondition {
  /// All that it is computed from, through arguments, initialisers and assignments.
  std::vector<source_mapper::Access> reads;
  /// Those of `reads` that the examined statement itself makes, other than to allocate memory.
  std::vector<source_mapper::Access> direct_reads;
  /// False if it depends on a loop counter, an array or an allocation of the examined statement.
  bool is_precondition = true;
  /// Whether it tests the result of an allocation.
  bool checks_allocation = false;
};

/// Whether `call` terminates all ranks and threads at once.
bool is_abort(const source_mapper::Call& call);
bool may_program_abort(TransformContext& context);
/// The aborts in `statement` and in the functions that it calls.
std::vector<const source_mapper::Call*> find_aborts(TransformContext& context,
                                                    const source_mapper::Statement& statement);
/// The conditions in `statement` and its callees that decide whether one of `aborts` runs.
std::vector<AbortCondition> find_abort_conditions(
    TransformContext& context, const source_mapper::Statement& statement,
    const std::vector<const source_mapper::Call*>& aborts);

}  // namespace kappa::recommender
