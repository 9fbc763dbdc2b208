// Evidence against a rule's advice that needs no parsed source, for
// Transformation::is_contradicted.
#pragma once

#include "pattern-rules/finding.h"
#include "recommender/transform_context.h"

namespace kappa::recommender {

/// Whether the run made a call whose order among ranks a barrier may be there to keep: file input
/// or output, a one-sided operation, a poll or a ready send.
bool has_ordered_operations(const model::Trace& trace);

/// Whether the OpenMP directive at the line of `finding` contains one of `clauses`, which are in
/// lower case and have no whitespace.
bool has_any_clause(TransformContext& context, const pattern_rules::Finding& finding,
                    std::initializer_list<std::string_view> clauses);

/// Whether the OpenMP directive at the line of `finding` has a dynamic or guided schedule.
bool has_dynamic_schedule(TransformContext& context, const pattern_rules::Finding& finding);

}  // namespace kappa::recommender
