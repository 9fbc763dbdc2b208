// Maps between the call paths of the trace and the statements of the source.
#pragma once

#include "recommender/transform_context.h"

namespace kappa::recommender {

/// Returns the call or directive that `path` was entered from, if exactly one matches.
std::optional<source_mapper::Construct> find_construct(TransformContext& context,
                                                       model::CallPathId path);

/// Parses the files that a proof about `path` needs. Earlier references to the context's effects
/// may then dangle. Throws BudgetExceeded.
void prepare_proof(TransformContext& context, model::CallPathId path);

/// Returns the call paths of `call`. `sibling` is the path of any call in the same function.
std::vector<model::CallPathId> find_call_paths(TransformContext& context,
                                               const source_mapper::Call& call,
                                               model::CallPathId sibling);

/// Returns the statements that share the text of `statement` in the other instantiations of its
/// template, or in other translation units' copies of a header's function.
std::vector<const source_mapper::Statement*> find_instantiations(
    TransformContext& context, const source_mapper::Statement& statement);

}  // namespace kappa::recommender
