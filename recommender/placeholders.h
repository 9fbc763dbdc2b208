#pragma once

#include "pattern-rules/finding.h"
#include "recommender/transform_context.h"

namespace kappa::recommender {

/// Returns `text` with its placeholders (see Advice::text) replaced by names and lines from the
/// source of `finding`. `main_loop` is as for recommend_hints().
std::string fill_placeholders(TransformContext& context, std::string text,
                              const pattern_rules::Finding& finding, model::CallPathId main_loop);

/// Returns the call path that a hint names as the cause of `finding`, or none. If the cost is
/// spread over the callees of one function, that function is returned.
model::CallPathId find_main_cause(const model::Trace& trace, const pattern_rules::Finding& finding);

}  // namespace kappa::recommender
