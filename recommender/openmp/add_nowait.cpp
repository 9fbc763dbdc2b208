// Removes the barrier of a worksharing construct, if the code before it and the code after it have
// no conflicting accesses.
#include <fmt/format.h>

#include "recommender/hint_evidence.h"
#include "recommender/legality/barrier_legality.h"
#include "recommender/legality/blocker_text.h"
#include "recommender/legality/team.h"
#include "recommender/rewrite/statement_source.h"
#include "recommender/statement_description.h"
#include "recommender/statement_lookup.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

std::vector<Hint> add_nowait(TransformContext& context, const pattern_rules::Finding& finding,
                             const pattern_rules::Advice& advice) {
  const source_mapper::Statement* statement =
      prepare_worksharing_construct(context, finding.path, true);
  if (statement == nullptr && !find_construct(context, finding.path)) return {};
  if (statement == nullptr || !statement->directive->ends_in_barrier() ||
      ends_its_region(*statement))
    return {{.id = advice.id}};
  Hint hint{.id = advice.id,
            .text = fmt::format("Add `nowait` to {}, so that a thread that is done goes on.",
                                describe_statement(context, *statement)),
            .scenario = advice.scenario};
  if (hint.scenario.empty())
    hint.scenario.push_back({.kind = analysis::Edit::Kind::drop_wait, .paths = {finding.path}});
  if (const auto blocker = check_all_instances(
          context, *statement, [&](const source_mapper::Statement& instantiation) {
            return check_barrier_removal(context, instantiation);
          })) {
    hint.text.insert(hint.text.size() - 1, ", if the code after it does not need its results");
    hint.remarks.push_back(make_blocker_remark(context, *blocker, *statement));
    reject_patch(context, hint, *blocker, statement);
    return {hint};
  }
  hint.remarks.push_back(make_remark(
      context, *statement,
      "the code up to the next barrier shares nothing with this construct that either writes"));
  hint.replacements = {
      get_source_text(context, *statement).append_clause(*statement->directive, "nowait")};
  const source_mapper::Statement* region =
      source_mapper::find_enclosing_directive(*statement, source_mapper::Directive::Kind::parallel);
  hint.proof_ranges = {make_source_range(context, *region, *region)};
  return {hint};
}

bool has_nowait_clause(TransformContext& context, const pattern_rules::Finding& finding) {
  return has_any_clause(context, finding, {"nowait"});
}

}  // namespace

const Transformation add_nowait_transformation{
    .id = "add-nowait", .generate_hints = add_nowait, .is_contradicted = has_nowait_clause};

}  // namespace kappa::recommender
