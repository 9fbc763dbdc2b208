// Advises removing a barrier, unless the source shows what it orders. It gives no patch: what the
// barrier is for may lie outside the program.
#include <fmt/format.h>

#include "recommender/hint_evidence.h"
#include "recommender/legality/blocker_text.h"
#include "recommender/rewrite/split_call.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

bool has_ordered_neighbour(TransformContext& context, const source_mapper::Statement& barrier) {
  if (barrier.parent->kind != source_mapper::Statement::Kind::block) return false;
  for (const std::size_t index :
       {source_mapper::get_child_index(barrier) + 1, source_mapper::get_child_index(barrier) - 1}) {
    if (index >= barrier.parent->children.size()) continue;
    const source_mapper::ModRefSummary& summary =
        context.get_effects().get_summary(barrier.parent->children[index]);
    if (summary.has_side_effect(source_mapper::input_output) ||
        (summary.has_side_effect(source_mapper::reads_clock) &&
         !summary.has_side_effect(source_mapper::computes)))
      return true;
  }
  return false;
}

std::vector<Hint> drop_barrier(TransformContext& context, const pattern_rules::Finding& finding,
                               const pattern_rules::Advice& advice) {
  const auto call = prepare_mpi_call(context, finding.path);
  if (!call || !call->has_name("MPI_Barrier")) return {};
  const source_mapper::Statement& barrier = *call->call->statement;
  Hint hint{.id = advice.id, .scenario = advice.scenario};
  const auto observer = find_order_observer(context, barrier);
  const bool is_only_unknown_code =
      observer && (observer->kind == Blocker::Kind::open_program ||
                   (observer->kind == Blocker::Kind::side_effect &&
                    observer->side_effect == source_mapper::unknown_code));
  if (has_ordered_neighbour(context, barrier) ||
      (observer && (!is_only_unknown_code || has_ordered_operations(context.trace))))
    return {{.id = advice.id}};
  if (observer) {
    hint.text =
        fmt::format("Remove the MPI_Barrier at line {} if nothing needs it. It may be needed: {}.",
                    call->call->line, format_reason(context, *observer, &barrier));
    hint.remarks.push_back(make_blocker_remark(context, *observer, barrier));
  } else {
    hint.text = fmt::format(
        "Remove the MPI_Barrier at line {}, on every rank. It orders nothing that the program can "
        "see: there are no wildcard receives, polls, ready sends, written files or shared windows.",
        call->call->line);
  }
  return {hint};
}

bool may_need_barrier(TransformContext& context, const pattern_rules::Finding&) {
  return has_ordered_operations(context.trace);
}

}  // namespace

const Transformation drop_barrier_transformation{.id = "drop-barrier",
                                                 .generate_hints = drop_barrier,
                                                 .is_contradicted = may_need_barrier,
                                                 .offers_patch = false};

}  // namespace kappa::recommender
