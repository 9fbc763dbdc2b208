// Gives a loop a dynamic schedule, if the result does not depend on which thread runs which
// iteration.
#include <fmt/format.h>

#include <algorithm>

#include "recommender/hint_evidence.h"
#include "recommender/legality/blocker_text.h"
#include "recommender/legality/schedule_legality.h"
#include "recommender/legality/team.h"
#include "recommender/rewrite/printer.h"
#include "recommender/rewrite/statement_source.h"
#include "recommender/statement_description.h"
#include "recommender/statement_lookup.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

using Kind = source_mapper::Statement::Kind;

constexpr double min_chunk_seconds = 20e-6;  // 100 times the cost of scheduling one
constexpr std::int64_t min_chunks_per_thread = 5;
constexpr std::int64_t max_chunks_per_thread = 64;

// Whether one iteration can do much more work than another.
bool may_vary_per_iteration(TransformContext& context, const source_mapper::Statement& loop) {
  constexpr std::size_t max_cheap_access_count = 16;
  source_mapper::EffectAnalysis& effects = context.get_effects();
  const source_mapper::ModRefSummary& summary = effects.get_summary(loop);
  std::vector<const source_mapper::Statement*> bodies{loop.children.data()};
  for (const source_mapper::Function* function : summary.functions)
    bodies.push_back(&function->body);
  bool may_differ = summary.has_side_effect(source_mapper::unknown_code) ||
                    summary.has_side_effect(source_mapper::input_output);
  const auto is_fixed = [&](source_mapper::Term bound, const source_mapper::Statement& statement) {
    return source_mapper::get_constant(effects.expand_term(bound)) ||
           (bound != nullptr && bound->is_exact && source_mapper::is_within(statement, loop) &&
            !effects.may_change(loop, bound));
  };
  const auto is_cheap_arm = [&](const source_mapper::Statement& arm) {
    const source_mapper::ModRefSummary& arm_summary = effects.get_summary(arm);
    bool has_calls = false;
    source_mapper::for_each_call(
        arm, [&](const source_mapper::Call& call) { has_calls |= !call.is_inlined; });
    return arm_summary.has_side_effect(source_mapper::exits_nonlocally) ||
           (!has_calls && !arm_summary.has_side_effect(source_mapper::computes) &&
            arm_summary.access_sites.size() <= max_cheap_access_count &&
            source_mapper::find_control_transfer(arm) == nullptr);
  };
  for (const source_mapper::Statement* body : bodies) {
    source_mapper::walk_statements(*body, [&](const source_mapper::Statement& nested) {
      if (nested.kind == Kind::loop) {
        may_differ |= (nested.side_effects & source_mapper::computes) != 0 &&
                      !(nested.counter && is_fixed(nested.counter->low, nested) &&
                        is_fixed(nested.counter->high, nested));
      } else if (nested.kind == Kind::branch || nested.kind == Kind::switch_or_try) {
        may_differ |= !is_fixed(nested.condition, nested) &&
                      !std::ranges::all_of(nested.children, is_cheap_arm);
      }
      may_differ |= std::ranges::any_of(nested.calls, [](const source_mapper::Call& call) {
        return (call.side_effects &
                (source_mapper::computes | source_mapper::may_throw_bad_alloc)) != 0 ||
               (call.is_conditional && !call.is_inlined);
      });
    });
  }
  return may_differ;
}

// Returns the mean wait in seconds, which is a lower bound of the slowest thread's time in the
// loop. The longest wait is excluded, since a thread may only have been descheduled.
double compute_typical_wait(const model::Trace& trace, const pattern_rules::Finding& finding) {
  const model::Ticks longest = finding.longest_wait.end - finding.longest_wait.begin;
  const double seconds = finding.count < 4 ? trace.to_seconds(longest)
                                           : trace.to_seconds(finding.lost_time - longest) /
                                                 static_cast<double>(finding.count - 1);
  const auto region = finding.facts.find("region_s");
  return region != finding.facts.end() && region->second > 0 ? std::min(seconds, region->second)
                                                             : seconds;
}

std::string format_dynamic_clause(TransformContext& context, double seconds,
                                  const source_mapper::Statement& loop) {
  const std::int64_t thread_count = std::max<std::int64_t>(
      context.trace.ranks.empty() ? 0 : context.trace.ranks[0].location_count, 2);
  const std::int64_t chunk_count =
      thread_count *
      std::clamp<std::int64_t>(static_cast<std::int64_t>(seconds / min_chunk_seconds),
                               min_chunks_per_thread, max_chunks_per_thread);
  const bool has_plain_bounds = loop.counter && loop.counter->stride == 1 &&
                                loop.counter->low != nullptr && loop.counter->high != nullptr &&
                                !loop.counter->bound.text.empty() &&
                                !loop.counter->start.text.empty() &&
                                !context.get_effects().may_change(loop, loop.counter->high) &&
                                !context.get_effects().may_change(loop, loop.counter->low);
  // A directive ends with its line.
  if (!has_plain_bounds || loop.counter->bound.text.contains('\n') ||
      loop.counter->start.text.contains('\n'))
    return "schedule(dynamic)";
  const source_mapper::LoopCounter& counter = *loop.counter;
  if (const auto last = source_mapper::get_constant(context.get_terms().make_binary(
          source_mapper::Op::subtract, counter.high, counter.low))) {
    return (*last + 1) / chunk_count > 1
               ? fmt::format("schedule(dynamic, {})", (*last + 1) / chunk_count)
               : "schedule(dynamic)";
  }
  const bool starts_near_zero = source_mapper::get_constant(counter.low).value_or(-1) >= 0 &&
                                counter.low->number < chunk_count;
  const source_mapper::SourceExpression count =
      starts_near_zero
          ? counter.bound
          : make_binary(counter.bound, "-", source_mapper::Precedence::additive, counter.start);
  source_mapper::SourceExpression chunk = make_binary(
      make_number(1), "+", source_mapper::Precedence::additive,
      make_binary(count, "/", source_mapper::Precedence::multiplicative, make_number(chunk_count)));
  // A chunk size must be positive for an empty range too.
  if (!starts_near_zero)
    chunk = make_conditional(
        make_binary(counter.bound, ">", source_mapper::Precedence::relational, counter.start),
        chunk, make_number(1));
  return fmt::format("schedule(dynamic, {})", chunk.text);
}

std::vector<Hint> change_schedule(TransformContext& context, const pattern_rules::Finding& finding,
                                  const pattern_rules::Advice& advice) {
  const source_mapper::Statement* statement = prepare_worksharing_construct(context, finding.path);
  if (statement == nullptr) {
    const auto construct = find_construct(context, finding.path);
    const bool ends_no_loop = construct && construct->call == nullptr &&
                              construct->call_chain.empty() &&
                              check_editable(context, *construct->statement) == std::nullopt;
    if (!ends_no_loop) return {};
    return {{.id = advice.id}};
  }
  const source_mapper::Directive& directive = *statement->directive;
  const source_mapper::Clause* old_schedule =
      directive.find_clause(source_mapper::Clause::Kind::schedule);
  Hint hint{.id = advice.id};
  if (old_schedule != nullptr &&
      old_schedule->schedule == source_mapper::Clause::Schedule::runtime) {
    hint.text = fmt::format("The loop at line {} has `{}`. Run with OMP_SCHEDULE=dynamic.",
                            statement->line, old_schedule->text);
    hint.scenario = advice.scenario;
    return {hint};
  }
  if (old_schedule != nullptr &&
      old_schedule->schedule == source_mapper::Clause::Schedule::dynamic) {
    hint.text = fmt::format(
        "The loop at line {} already has `{}`, so its chunks are too few or too unequal. Use "
        "smaller chunks, start "
        "with the longest iterations, or add `collapse`.",
        statement->line, old_schedule->text);
    return {hint};
  }
  if (!may_vary_per_iteration(context, statement->children[0]) &&
      (old_schedule == nullptr || !old_schedule->has_chunk)) {
    hint.text = fmt::format(
        "Every iteration of the loop at line {} does the same work, so another schedule would not "
        "help. Check that each "
        "thread has a core of its own, that its data is near it, and that there are many more "
        "iterations than threads.",
        statement->line);
    return {hint};
  }
  const double wait = compute_typical_wait(context.trace, finding);
  if (wait < min_chunk_seconds * min_chunks_per_thread) {
    hint.text = fmt::format(
        "The threads usually wait only {:.0f} us for each other in the loop at line {}, which is "
        "too little for a "
        "dynamic schedule to pay. Fuse it with its neighbours, or check that each thread has a "
        "core.",
        wait * 1e6, statement->line);
    return {hint};
  }
  const std::string clause = format_dynamic_clause(context, wait, statement->children[0]);
  hint.text = fmt::format(
      "Give the loop at line {} `{}`, so that a thread that is done takes more iterations.",
      statement->line, clause);
  bool reorders_sum = false;
  source_mapper::walk_statements(*statement, [&](const source_mapper::Statement& nested) {
    if (!nested.update || !nested.update->is_floating_point ||
        nested.update->operation.starts_with('m'))
      return;
    const source_mapper::Clause* sharing_clause =
        find_sharing_clause(source_mapper::get_base_variable(nested.update->target), *statement);
    const source_mapper::Statement* region = source_mapper::find_enclosing_directive(
        *statement, source_mapper::Directive::Kind::parallel);
    const source_mapper::Variable* accumulator =
        source_mapper::get_base_variable(nested.update->target);
    reorders_sum |=
        (sharing_clause != nullptr &&
         sharing_clause->kind == source_mapper::Clause::Kind::reduction) ||
        (source_mapper::get_addressed_variable(nested.update->target) != nullptr &&
         region != nullptr && !source_mapper::declares_variable(*statement, accumulator) &&
         (sharing_clause == nullptr ||
          sharing_clause->kind != source_mapper::Clause::Kind::private_copy));
  });
  if (reorders_sum)
    hint.text +=
        " The floating-point sum is then added in another order, which can change the last "
        "digits.";
  hint.scenario = advice.scenario;
  if (hint.scenario.empty())
    hint.scenario.push_back({.kind = analysis::Edit::Kind::reschedule, .paths = {finding.path}});
  if (const auto blocker = check_all_instances(
          context, *statement, [&](const source_mapper::Statement& instantiation) {
            return check_schedule_change(context, instantiation);
          })) {
    hint.remarks.push_back(make_blocker_remark(context, *blocker, *statement));
    reject_patch(context, hint, *blocker, statement);
    return {hint};
  }
  const SourceText text = get_source_text(context, *statement);
  hint.remarks.push_back(
      make_remark(context, *statement, "no iteration depends on the thread that runs it"));
  hint.replacements = {old_schedule != nullptr ? text.make_replacement(old_schedule->span, clause)
                                               : text.append_clause(directive, clause)};
  hint.proof_ranges = {make_source_range(context, *statement, *statement)};
  return {hint};
}

}  // namespace

const Transformation change_schedule_transformation{.id = "change-schedule",
                                                    .generate_hints = change_schedule,
                                                    .is_contradicted = has_dynamic_schedule};

}  // namespace kappa::recommender
