// Queries and checks that the OpenMP transformations share: the construct of a finding, data
// sharing, and unmodelled clauses. Each `remedy` goes into the blocker that is returned.
#pragma once

#include "recommender/transform_context.h"

namespace kappa::recommender {

/// Returns the worksharing loop that the barrier or loop at `path` belongs to, or null, and calls
/// prepare_proof(). With `accepts_any_worksharing`, it may also be a `single` or `sections`.
const source_mapper::Statement* prepare_worksharing_construct(TransformContext& context,
                                                              model::CallPathId path,
                                                              bool accepts_any_worksharing = false);

/// Returns the data-sharing clause of `directive`, explicit or implicit, that lists `variable`, or
/// null.
const source_mapper::Clause* find_sharing_clause(const source_mapper::Variable* variable,
                                                 const source_mapper::Statement& directive);
/// The number of nested loops whose iterations `directive` distributes.
int get_collapse_count(const source_mapper::Directive& directive);
/// Whether `variable` is definitely private at `statement` to each thread of the parallel `region`.
bool is_private(const source_mapper::Variable* variable, const source_mapper::Statement& statement,
                const source_mapper::Statement& region);

/// Returns the reason why the text of the directive `statement` cannot be edited, if there is one.
std::optional<Blocker> check_directive_editable(TransformContext& context,
                                                const source_mapper::Statement& statement);
/// Returns a blocker if the directive `statement`, or one of its clauses, is not modelled.
std::optional<Blocker> check_clauses(const source_mapper::Statement& statement,
                                     Blocker::Remedy remedy);
/// Returns a blocker if the parallel `region` has unmodelled clauses, unknown code, tasks or
/// cancellation.
std::optional<Blocker> check_region(TransformContext& context,
                                    const source_mapper::Statement& region, Blocker::Remedy remedy);
/// Returns the first blocker that `check` finds in any instantiation of the directive `statement`,
/// or else the result of check_directive_editable().
std::optional<Blocker> check_all_instances(
    TransformContext& context, const source_mapper::Statement& statement,
    const std::function<std::optional<Blocker>(const source_mapper::Statement&)>& check);
/// Returns a blocker if `statement` has any side effect in the bit mask `side_effects`.
std::optional<Blocker> check_forbidden_effects(TransformContext& context,
                                               const source_mapper::Statement& statement,
                                               std::uint32_t side_effects, Blocker::Remedy remedy);

}  // namespace kappa::recommender
