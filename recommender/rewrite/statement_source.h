// Access to the source text of a statement, for editing it.
#pragma once

#include "recommender/rewrite/source_text.h"
#include "recommender/transform_context.h"

namespace kappa::recommender {

/// Returns the reason why `statement` or its function cannot be edited at all, if there is one.
std::optional<Blocker> check_editable(TransformContext& context,
                                      const source_mapper::Statement& statement);

/// Returns the whole file that contains `statement`. Its text is empty if it cannot be read.
SourceText get_source_text(TransformContext& context, const source_mapper::Statement& statement);

/// Returns the smallest range that contains `first` and `last`, two statements of one function in
/// any order.
SourceRange make_source_range(TransformContext& context, const source_mapper::Statement& first,
                              const source_mapper::Statement& last);

}  // namespace kappa::recommender
