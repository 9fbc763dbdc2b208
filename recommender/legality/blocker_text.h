// Formats blockers as text for the user. No logic reads these strings.
#pragma once

#include "recommender/hint.h"
#include "recommender/transform_context.h"

namespace kappa::recommender {

/// Returns a clause such as "smooth() at line 15 writes `edge`". A line is given with its file if
/// that is not the file of `origin`, which may be null.
std::string format_reason(TransformContext& context, const Blocker& blocker,
                          const source_mapper::Statement* origin);

/// Returns format_reason() as a remark on the blocking statement, or on `origin` if there is none.
Remark make_blocker_remark(TransformContext& context, const Blocker& blocker,
                           const source_mapper::Statement& origin);

/// Removes the patch from `hint`, and sets `hint.blocker` to the reason and the remedy of
/// `blocker`. `origin` is as for format_reason().
void reject_patch(TransformContext& context, Hint& hint, const Blocker& blocker,
                  const source_mapper::Statement* origin);

}  // namespace kappa::recommender
