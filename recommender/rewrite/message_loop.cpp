#include "recommender/rewrite/message_loop.h"

#include <fmt/format.h>

#include <algorithm>

#include "recommender/legality/blocker_text.h"
#include "recommender/legality/implicit_state.h"
#include "recommender/rewrite/printer.h"
#include "recommender/rewrite/statement_source.h"
#include "recommender/statement_description.h"
#include "recommender/statement_lookup.h"

namespace kappa::recommender {
namespace {

using Reason = Blocker::Kind;
using Remedy = Blocker::Remedy;

constexpr std::int64_t max_requests = 4096;

// Whether `term` is at least zero for every rank of at most `max_requests`.
bool is_never_negative(TransformContext& context, source_mapper::Term term) {
  source_mapper::Terms& terms = context.get_terms();
  const auto make_world_term = [&](source_mapper::Op op) {
    return terms.make_binary(op, terms.make_named("MPI_COMM_WORLD"), terms.make_named("MPI"));
  };
  const source_mapper::Term size = make_world_term(source_mapper::Op::comm_size);
  const source_mapper::Constraints constraints{
      .ranges = {{size, terms.make_constant(1), terms.make_constant(max_requests)},
                 {make_world_term(source_mapper::Op::rank), terms.make_constant(0),
                  terms.make_binary(source_mapper::Op::subtract, size, terms.make_constant(1))}}};
  return source_mapper::is_not_negative(context.proof.get_invariant_values().resolve_term(term),
                                        constraints, terms);
}

bool counts_up_to_small_bound(TransformContext& context, const source_mapper::Statement& loop) {
  if (!loop.counter) return false;
  source_mapper::Terms& terms = context.get_terms();
  const source_mapper::LoopCounter& counter = *loop.counter;
  return counter.stride > 0 && source_mapper::get_constant(counter.low).value_or(-1) >= 0 &&
         counter.high != nullptr && !counter.bound.text.empty() &&
         !context.get_effects().may_change(loop.children[0],
                                           terms.make_load(terms.make_address(counter.variable))) &&
         !context.get_effects().may_change(loop, counter.high) &&
         is_never_negative(context,
                           terms.make_binary(source_mapper::Op::subtract,
                                             terms.make_constant(max_requests), counter.high)) &&
         loop.parent->kind == source_mapper::Statement::Kind::block &&
         !loop.parent->is_from_macro &&
         std::ranges::all_of(loop.calls, &source_mapper::Call::is_inlined);
}

// Checks that no iteration conflicts with the buffer of an earlier one. Adds the buffers of all
// iterations to `all_buffers`.
std::optional<Blocker> check_message_loop(TransformContext& context,
                                          const source_mapper::MpiCall& call,
                                          const source_mapper::Statement& loop,
                                          std::vector<ProtectedAccess>& all_buffers) {
  source_mapper::EffectAnalysis& effects = context.get_effects();
  source_mapper::Terms& terms = context.get_terms();
  if (auto blocker = check_movable(context, call)) return blocker;
  if (auto blocker = check_editable(context, loop)) return blocker;
  if (auto blocker = check_insertion_point(loop)) return blocker;
  if (!counts_up_to_small_bound(context, loop))
    return Blocker{Reason::uncounted_loop, Remedy::grow_request_list, &loop};
  if (call.status != nullptr && !source_mapper::is_named(call.status->value, "MPI_STATUS_IGNORE"))
    return Blocker{Reason::kept_status, Remedy::grow_request_list, &loop};
  const source_mapper::Statement& body = loop.children[0];
  const source_mapper::Term counter = terms.make_load(terms.make_address(loop.counter->variable));

  const source_mapper::Term earlier_counter =
      terms.make_load(terms.make_address(terms.declare_temporary(
          loop.function->key, source_mapper::Variable::Kind::temporary, "an earlier iteration")));
  const auto to_earlier_iteration = [&](source_mapper::Term term) {
    return terms.rewrite_loads(
        term, [&](source_mapper::Term load) { return load == counter ? earlier_counter : load; });
  };
  const source_mapper::Constraints constraints{
      .ranges = {
          {counter, loop.counter->low, effects.expand_term(loop.counter->high)},
          {earlier_counter, loop.counter->low,
           terms.make_binary(source_mapper::Op::subtract, counter, terms.make_constant(1))}}};
  Motion earlier_iterations{.direction = Direction::later, .moved_calls = {{call, {}}}};
  Motion current_iteration = earlier_iterations;
  for (const ProtectedAccess& buffer : find_protected_memory(context, call, Direction::later)) {
    if (!buffer.is_buffer) continue;
    bool is_reused = false;
    source_mapper::walk_statements(loop, [&](const source_mapper::Statement& statement) {
      for (const source_mapper::Variable* variable : statement.declared_variables) {
        is_reused |= effects.get_points_to().may_overlap(
            effects.get_points_to().get_targets(terms.make_address(variable)),
            effects.get_points_to().get_accessed_cells(buffer.access));
      }
    });
    is_reused |= std::ranges::any_of(loop.accesses, [&](const source_mapper::Access& access) {
      return (access.is_write || buffer.access.is_write) &&
             effects.get_points_to().may_overlap(
                 effects.get_points_to().get_accessed_cells(access),
                 effects.get_points_to().get_accessed_cells(buffer.access));
    });
    if (is_reused) return Blocker{Reason::reused_buffer, Remedy::none, &loop, nullptr, buffer.name};
    const source_mapper::Access current_access = effects.widen_access(buffer.access, body);
    current_iteration.protected_accesses.push_back({current_access, buffer.name});
    earlier_iterations.protected_accesses.push_back(
        {source_mapper::rewrite_access(current_access, terms, to_earlier_iteration),
         buffer.name + " while an earlier iteration's message is under way"});
    add_protected_buffer(all_buffers, {effects.widen_access(buffer.access, loop), buffer.name},
                         terms);
  }
  if (auto blocker = check_crossing(context, earlier_iterations, body, constraints, call.call))
    return blocker;
  for (const source_mapper::Statement* ancestor = call.call->statement; ancestor != &body;
       ancestor = ancestor->parent) {
    // The calls of a block are the destructors at its end.
    const bool is_plain_block = ancestor->parent->kind == source_mapper::Statement::Kind::block &&
                                ancestor->parent->calls.empty();
    if (!is_plain_block && ancestor->parent->kind != source_mapper::Statement::Kind::branch)
      return Blocker{Reason::nested_construct, Remedy::grow_request_list, &loop};
    for (std::size_t i = source_mapper::get_child_index(*ancestor) + 1;
         ancestor->parent->kind == source_mapper::Statement::Kind::block &&
         i < ancestor->parent->children.size();
         ++i) {
      if (auto blocker = check_crossing(context, current_iteration, ancestor->parent->children[i],
                                        {}, call.call))
        return blocker;
    }
  }
  return check_call_order(context, call, Direction::later, call);
}

// One extra element keeps the array from being empty, and covers an inclusive bound.
source_mapper::SourceExpression make_request_count(TransformContext& context,
                                                   const source_mapper::LoopCounter& counter) {
  if (source_mapper::get_constant(counter.high).value_or(-1) >= 0 && !counter.includes_bound)
    return counter.bound;
  source_mapper::SourceExpression count =
      make_binary(counter.bound, "+", source_mapper::Precedence::additive, make_number(1));
  const source_mapper::Term bound = context.get_terms().make_binary(
      source_mapper::Op::add, counter.high,
      context.get_terms().make_constant(counter.includes_bound ? 0 : 1));
  if (is_never_negative(context, bound)) return count;
  return make_conditional(
      make_binary(counter.bound, ">", source_mapper::Precedence::relational, make_number(0)), count,
      make_number(1));
}

void write_loop_patch(TransformContext& context, const source_mapper::MpiCall& call,
                      const source_mapper::Statement& loop, const source_mapper::Statement& last,
                      Hint& hint) {
  const SourceText text = get_source_text(context, loop);
  const source_mapper::LoopCounter& counter = *loop.counter;
  const std::string requests = generate_request_name(context, call, "requests");
  const std::string count = generate_request_name(context, call, "pending");
  const bool has_constant_bound = source_mapper::get_constant(counter.high).has_value();
  const std::string length =
      print_operand(make_request_count(context, counter), source_mapper::Precedence::conditional);
  const bool uses_vector = loop.function->is_cxx && !has_constant_bound;
  const std::string declaration =
      uses_vector ? fmt::format("std::vector<MPI_Request> {}({});", requests, length)
                  : fmt::format("MPI_Request {}[{}];", requests, length);
  hint.replacements = {
      text.insert_lines_before(loop, {declaration, fmt::format("int {} = 0;", count)}),
      text.make_replacement(
          call.call->span,
          format_nonblocking_call(context, call, fmt::format("&{}[{}++]", requests, count))),
      text.insert_lines_after(last, {fmt::format("MPI_Waitall({}, {}{}, MPI_STATUSES_IGNORE);",
                                                 count, requests, uses_vector ? ".data()" : "")})};
  hint.proof_ranges = {make_source_range(context, loop, last)};
  if (const auto blocker = check_preprocessor_lines(context, loop, hint.replacements[0].offset,
                                                    hint.replacements[2].offset)) {
    reject_patch(context, hint, *blocker, &loop);
  } else if (uses_vector && text.get_text().find("<vector>") == std::string_view::npos) {
    const std::size_t include_offset =
        std::min(text.get_text().find("#include"), loop.function->body.span.begin);
    hint.replacements.push_back(text.make_replacement({include_offset, include_offset},
                                                      "#include <vector>" + text.get_newline()));
    hint.proof_ranges.push_back(
        {hint.proof_ranges[0].file, hint.proof_ranges[0].unit, include_offset, include_offset + 1});
  }
}

}  // namespace

const source_mapper::Statement* find_message_loop(TransformContext& context,
                                                  const source_mapper::MpiCall& call) {
  const source_mapper::Statement* loop = call.call->statement;
  while (loop != nullptr && loop->kind != source_mapper::Statement::Kind::loop) loop = loop->parent;
  const source_mapper::Message& message = call.is_send() ? call.send : call.receive;
  const bool is_varying =
      loop != nullptr && (context.get_effects().may_change(*loop, message.peer->value) ||
                          context.get_effects().may_change(*loop, message.buffer->value));
  return is_varying ? loop : nullptr;
}

void overlap_loop_messages(TransformContext& context, const source_mapper::MpiCall& call,
                           const source_mapper::Statement& loop, model::CallPathId path,
                           Hint& hint) {
  std::vector<ProtectedAccess> buffers;
  auto blocker = check_message_loop(context, call, loop, buffers);
  if (!blocker && !find_instantiations(context, loop).empty()) {
    blocker = {Reason::differing_instance, Remedy::check_instances, &loop};
  }
  Motion motion;
  if (!blocker && call.is_send())
    motion =
        plan_motion(context, call,
                    {.direction = Direction::later, .start = &loop, .protected_accesses = buffers});
  if (motion.has_moved() && motion.get_destination().is_from_macro) motion.crossed.clear();
  std::vector<const source_mapper::Statement*> crossed = motion.crossed;
  crossed.insert(crossed.begin(), &loop);
  if (!blocker) blocker = check_errno_reads(context, *crossed.back());
  hint.scenario = {{.kind = analysis::Edit::Kind::finish_later,
                    .paths = find_call_paths(context, *call.call, path),
                    .crossing = make_crossing(context, crossed, path)}};
  hint.scenario[0].crossing.includes_own_loop = true;
  if (blocker) {
    hint.remarks.push_back(make_blocker_remark(context, *blocker, loop));
    reject_patch(context, hint, *blocker, &loop);
  } else {
    hint.remarks.push_back(make_remark(context, *call.call->statement,
                                       "no iteration touches the buffer of an earlier one"));
    write_loop_patch(context, call, loop, *crossed.back(), hint);
  }
}

}  // namespace kappa::recommender
