// The legality checks that motion.h declares.
#include <algorithm>

#include "recommender/legality/failure_paths.h"
#include "recommender/legality/motion.h"
#include "recommender/rewrite/statement_source.h"
#include "recommender/statement_description.h"
#include "source-mapper/frontend/outline.h"

namespace kappa::recommender {
namespace {

using Kind = source_mapper::Statement::Kind;
using Reason = Blocker::Kind;
using Remedy = Blocker::Remedy;

// The side effects that no call may cross, each with its remedy.
constexpr std::pair<source_mapper::SideEffect, Remedy> blocking_side_effects[] = {
    {source_mapper::unknown_code, Remedy::check_unseen_code},
    {source_mapper::exits_nonlocally, Remedy::check_returns},
    {source_mapper::input_output, Remedy::check_signal},
    {source_mapper::shares_memory, Remedy::check_signal},
    {source_mapper::synchronises, Remedy::check_threads},
    {source_mapper::synchronises_team, Remedy::check_threads}};

bool may_have_unknown_code(TransformContext& context) {
  return !context.code.is_closed() ||
         context.get_effects().get_program_summary().has_side_effect(source_mapper::unknown_code);
}

source_mapper::Cells get_shared_cells(TransformContext& context) {
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  source_mapper::Cells shared = pointers.get_targets(
      context.get_terms().make_load(context.get_terms().make_internal_global("shared memory")));
  if (may_have_unknown_code(context) && context.code.may_share_memory())
    shared.append_range(pointers.get_targets(context.get_terms().make_unknown_pointer()));
  return shared;
}

// Under the default handler, a call that returns has succeeded.
bool sets_error_handler(TransformContext& context) {
  std::optional<bool>& cached = context.proof.get_cache().sets_error_handler;
  if (!cached) {
    cached =
        (!context.code.is_closed() && context.code.get_source_tree().contains_text("rrhandler")) ||
        std::ranges::any_of(context.get_effects().get_program_summary().mpi_calls,
                            [](const source_mapper::MpiCall& call) {
                              return call.call->name.contains("rrhandler");
                            });
  }
  return *cached;
}

bool is_read_only_call(TransformContext& context, const source_mapper::Call& call) {
  if (call.is_inlined) return true;
  const source_mapper::Function* callee = context.code.get_program().find_callee(call);
  if (callee == nullptr || callee->has_unknown_effects) return false;
  const source_mapper::ModRefSummary& summary = context.get_effects().get_summary(callee->body);
  return summary.side_effects.empty() && !summary.functions.contains(call.statement->function) &&
         std::ranges::all_of(summary.access_sites, [](const source_mapper::AccessSite& site) {
           return !site.access->is_write || source_mapper::is_frame_local(site);
         });
}

bool has_side_effects(TransformContext& context, const source_mapper::MpiCall& call) {
  const source_mapper::Statement& statement = *call.call->statement;
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  const auto is_given_to_mpi = [&](const source_mapper::Access& access) {
    return std::ranges::any_of(call.call->arguments, [&](const source_mapper::Argument& argument) {
      return argument.passing != source_mapper::Argument::Passing::value &&
             pointers.may_overlap(pointers.get_targets(argument.value),
                                  pointers.get_accessed_cells(access));
    });
  };
  // A temporary is harmless, unless MPI is to use it after the statement has ended.
  const auto is_side_effect = [&](const source_mapper::Access& access) {
    const source_mapper::Variable* variable = source_mapper::get_addressed_variable(access.address);
    return access.is_write &&
           (variable == nullptr || variable->kind != source_mapper::Variable::Kind::temporary ||
            is_given_to_mpi(access));
  };
  const auto assigns_buffer = [&](const source_mapper::ValueFlow& flow) {
    return flow.value != nullptr &&
           std::ranges::contains(context.get_terms().collect_operands(flow.value),
                                 call.call->result) &&
           is_given_to_mpi({flow.destination});
  };
  const bool moves_assignment =
      call.request != nullptr && statement.span.begin != call.call->span.begin;
  return moves_assignment ||
         (statement.side_effects &
          ~(source_mapper::communicates | source_mapper::varies_by_process)) != 0 ||
         std::ranges::any_of(std::span{statement.accesses}.first(call.call->argument_access_count),
                             is_side_effect) ||
         std::ranges::any_of(statement.flows, assigns_buffer) ||
         !std::all_of(
             statement.calls.begin(), statement.calls.end() - 1,
             [&](const source_mapper::Call& inner) { return is_read_only_call(context, inner); });
}

// A patch evaluates the status, and the send of MPI_Sendrecv, after the receive has been posted.
// Returns whether the receive may have overwritten one of their operands by then.
bool may_overwrite_arguments(TransformContext& context, const source_mapper::MpiCall& call) {
  const source_mapper::Term status = call.status != nullptr ? call.status->value : nullptr;
  const bool has_fixed_status = status != nullptr && (status->op == source_mapper::Op::named ||
                                                      status->op == source_mapper::Op::variable);
  if (!call.is_receive() || call.status == nullptr || (has_fixed_status && !call.is_send()))
    return false;
  const std::vector<ProtectedAccess> accesses =
      collect_call_accesses(context, call, Direction::later);
  return std::ranges::any_of(accesses, [&](const ProtectedAccess& buffer) {
    return buffer.is_buffer && buffer.access.is_write &&
           std::ranges::any_of(accesses, [&](const ProtectedAccess& operand) {
             return !operand.is_buffer && !operand.access.is_write &&
                    source_mapper::may_overlap(context.get_effects(),
                                               *call.call->statement->function, buffer.access,
                                               operand.access);
           });
  });
}

// The names in `statement`'s text, and those that its macros hide.
std::set<std::string, std::less<>> collect_names(TransformContext& context,
                                                 const source_mapper::Statement& statement) {
  auto names = source_mapper::collect_identifiers(
      get_source_text(context, statement).get_substring(statement.span));
  source_mapper::walk_statements(statement, [&](const source_mapper::Statement& nested) {
    names.insert_range(nested.referenced_names);
  });
  return names;
}

// Returns the names that move with `call`. The status, and the receive of MPI_Sendrecv, are not
// hoisted.
std::set<std::string, std::less<>> collect_moved_names(TransformContext& context,
                                                       const source_mapper::MpiCall& call,
                                                       Direction direction) {
  const source_mapper::Statement& statement = *call.call->statement;
  const auto spelled_names = source_mapper::collect_identifiers(
      get_source_text(context, statement).get_substring(statement.span));
  std::set<std::string, std::less<>> names;
  for (const std::string& name : statement.referenced_names) {
    if (!spelled_names.contains(name)) names.insert(name);
  }
  for (const source_mapper::Argument& argument : call.call->arguments) {
    const bool is_left_behind = &argument == call.status ||
                                (call.has_name("MPI_Sendrecv") &&
                                 &argument >= call.receive.buffer && &argument <= call.receive.tag);
    if (!is_left_behind || direction == Direction::later)
      names.merge(source_mapper::collect_identifiers(argument.text));
  }
  return names;
}

// An MPI call in `statement` may be the program's only evidence that an earlier operation on the
// buffer has completed.
std::optional<Blocker> check_pending_buffers(TransformContext& context, const MovedCall& moved_call,
                                             const source_mapper::Statement& statement) {
  for (const ProtectedAccess& pending : find_pending_buffers(context, moved_call.mpi)) {
    for (const ProtectedAccess& buffer :
         collect_call_accesses(context, moved_call.mpi, Direction::earlier)) {
      if (buffer.is_buffer && pending.is_buffer &&
          (buffer.access.is_write || pending.access.is_write) &&
          source_mapper::may_overlap(context.get_effects(), *statement.function, buffer.access,
                                     pending.access))
        return Blocker{Reason::pending_buffer, Remedy::check_order, &statement, nullptr,
                       buffer.name};
    }
  }
  return std::nullopt;
}

std::optional<Blocker> check_side_effects(TransformContext& context, const Motion& motion,
                                          const source_mapper::Statement& statement) {
  const source_mapper::ModRefSummary& summary = context.get_effects().get_summary(statement);
  const auto make_blocker = [&](source_mapper::SideEffect side_effect, Remedy remedy) {
    return Blocker{.kind = Reason::side_effect,
                   .remedy = remedy,
                   .statement = &statement,
                   .witness = summary.side_effects.at(side_effect).statement,
                   .name = motion.protected_accesses.empty() ? "the buffer"
                                                             : motion.protected_accesses[0].name,
                   .side_effect = side_effect};
  };
  const bool moves_barrier = motion.moved_calls[0].mpi.has_name("MPI_Barrier");
  // Output is what a barrier most often orders, so crossing it is never suggested.
  if (moves_barrier && summary.has_side_effect(source_mapper::input_output))
    return make_blocker(source_mapper::input_output, Remedy::none);
  for (const auto& [side_effect, remedy] : blocking_side_effects) {
    if (summary.has_side_effect(side_effect)) return make_blocker(side_effect, remedy);
  }
  // The locks of a nested region also exclude the threads around it.
  if (summary.has_side_effect(source_mapper::excludes_threads) &&
      (context.get_effects().may_run_in_parallel(statement) ||
       context.get_effects().get_program_summary().has_side_effect(source_mapper::starts_threads)))
    return make_blocker(source_mapper::excludes_threads, Remedy::check_threads);
  if (summary.has_side_effect(source_mapper::may_throw_bad_alloc) &&
      (!context.code.is_closed() ||
       context.get_effects().get_program_summary().has_side_effect(source_mapper::catches)))
    return make_blocker(source_mapper::may_throw_bad_alloc, Remedy::check_out_of_memory);
  if (moves_barrier && summary.has_side_effect(source_mapper::reads_clock))
    return make_blocker(source_mapper::reads_clock, Remedy::check_timing);
  if (may_touch_shared_memory(context, summary))
    return Blocker{Reason::shared_memory, Remedy::check_signal, &statement};
  return std::nullopt;
}

}  // namespace

std::optional<Blocker> check_name_conflicts(TransformContext& context, const Motion& motion,
                                            const source_mapper::Statement& statement) {
  if (statement.kind == Kind::simple && !statement.declared_names.empty()) {
    std::set<std::string, std::less<>> moved_names;
    for (const MovedCall& moved_call : motion.moved_calls) {
      moved_names.merge(collect_moved_names(context, moved_call.mpi, motion.direction));
      for (const source_mapper::Statement* branch : moved_call.branches) {
        moved_names.merge(source_mapper::collect_identifiers(branch->condition_expression.text));
        moved_names.insert_range(branch->referenced_names);
      }
    }
    for (const source_mapper::Statement* setup_statement : motion.setup_statements)
      moved_names.merge(collect_names(context, *setup_statement));
    for (const std::string& name : statement.declared_names) {
      if (name != "*" && !moved_names.contains(name)) continue;
      return Blocker{Reason::declaration, Remedy::none, &statement, nullptr,
                     name == "*" ? "a namespace" : quote_expression(name)};
    }
  }
  if (motion.setup_statements.empty()) return std::nullopt;
  auto used_names = collect_names(context, statement);
  used_names.insert_range(statement.declared_names);
  for (const source_mapper::Statement* setup_statement : motion.setup_statements) {
    for (const std::string& name : setup_statement->declared_names) {
      if (name == "*" || used_names.contains(name))
        return Blocker{Reason::shadowed_name, Remedy::none, &statement, nullptr,
                       quote_expression(name)};
    }
  }
  return std::nullopt;
}

std::optional<Blocker> check_data_conflicts(TransformContext& context, const Motion& motion,
                                            const source_mapper::Statement& statement,
                                            const source_mapper::Constraints& constraints) {
  std::optional<Blocker> possible_blocker;
  for (const ProtectedAccess& protected_access : motion.protected_accesses) {
    const auto conflict = source_mapper::find_conflict(context.get_effects(), statement,
                                                       protected_access.access, constraints);
    if (!conflict || (possible_blocker && !conflict->is_definite)) continue;
    possible_blocker = {.kind = conflict->is_definite ? Reason::conflict : Reason::alias_conflict,
                        .remedy = conflict->is_definite ? Remedy::none : Remedy::check_overlap,
                        .statement = &statement,
                        .witness = conflict->site.statement,
                        .name = protected_access.name,
                        .access = conflict->site.access,
                        .is_argument = !protected_access.is_buffer};
    if (conflict->is_definite) break;
  }
  return possible_blocker;
}

bool may_touch_shared_memory(TransformContext& context,
                             const source_mapper::ModRefSummary& summary) {
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  const source_mapper::Cells shared = get_shared_cells(context);
  return !shared.empty() &&
         std::ranges::any_of(summary.access_sites, [&](const source_mapper::AccessSite& site) {
           return pointers.may_overlap(pointers.get_accessed_cells(*site.access), shared);
         });
}

std::optional<source_mapper::MpiCall> parse_mpi_statement(
    const source_mapper::Statement& statement) {
  return statement.is_call && statement.children.empty()
             ? source_mapper::parse_mpi_call(statement.calls.back())
             : std::nullopt;
}

std::optional<Blocker> check_movable(TransformContext& context,
                                     const source_mapper::MpiCall& call) {
  const source_mapper::Statement& statement = *call.call->statement;
  if (call.is_ready_mode()) return Blocker{Reason::ready_send, Remedy::none, &statement};
  if (call.is_buffered())
    return Blocker{Reason::buffered_send, Remedy::check_attached_buffer, &statement};
  if (auto blocker = check_editable(context, statement)) return blocker;
  if (call.call->name_span.empty() || call.call->span.empty() ||
      std::ranges::any_of(call.call->arguments, &source_mapper::ByteRange::empty,
                          &source_mapper::Argument::span))
    return Blocker{Reason::macro_call, Remedy::expand_macro, &statement};
  bool is_in_expression =
      !statement.is_call || &statement.calls.back() != call.call || !statement.children.empty() ||
      (!statement.declared_names.empty() && statement.parent->kind != Kind::block);
  for (const source_mapper::Statement* outer = statement.parent; outer != nullptr;
       outer = outer->parent)
    is_in_expression |= outer->kind == Kind::simple;
  if (is_in_expression) return Blocker{Reason::nested_call, Remedy::separate_statement, &statement};
  if (has_side_effects(context, call))
    return Blocker{Reason::argument_side_effects, Remedy::separate_arguments, &statement};
  if (may_overwrite_arguments(context, call))
    return Blocker{Reason::received_argument, Remedy::separate_arguments, &statement};
  if (sets_error_handler(context))
    return Blocker{Reason::error_handler, Remedy::check_return_codes, &statement};
  // Only messages and barriers order other ranks' accesses to a window's memory.
  if (may_touch_shared_memory(context, context.get_effects().get_summary(statement)))
    return Blocker{Reason::shared_memory, Remedy::check_signal, &statement};
  for (const source_mapper::MpiCall& start :
       call.kind == source_mapper::MpiCall::Kind::wait
           ? std::span{context.get_effects().get_program_summary().mpi_calls}
           : std::span<const source_mapper::MpiCall>{}) {
    if (start.starts_request() && may_run_user_operation(context, start))
      return Blocker{Reason::user_operation, Remedy::check_operation, &statement,
                     start.call->statement};
  }
  const bool uses_result = statement.span.begin != call.call->span.begin;
  if (uses_result && may_have_unknown_code(context))
    return Blocker{Reason::checked_result, Remedy::check_return_codes, &statement};
  // The program's own definition of a routine, for profiling, may do more than the library's.
  if (context.code.get_program().find_function(call.call->name) != nullptr ||
      !context.code.get_source_tree().find_files_defining(call.call->name).empty())
    return Blocker{.kind = Reason::side_effect,
                   .remedy = Remedy::edit_by_hand,
                   .statement = &statement,
                   .side_effect = source_mapper::unknown_code};
  return std::nullopt;
}

std::vector<ProtectedAccess> find_protected_memory(TransformContext& context,
                                                   const source_mapper::MpiCall& call,
                                                   Direction direction) {
  std::vector<ProtectedAccess> protected_accesses;
  if (call.kind == source_mapper::MpiCall::Kind::wait)
    protected_accesses = find_completed_buffers(context, call);
  protected_accesses.append_range(collect_call_accesses(context, call, direction));
  const bool is_standard_send = call.is_send() && !call.is_receive() && !call.is_synchronous();
  if (direction == Direction::later && !is_standard_send)
    protected_accesses.append_range(find_pending_buffers(context, call));
  return protected_accesses;
}

bool has_computation(TransformContext& context, const source_mapper::Statement& statement) {
  const source_mapper::ModRefSummary& summary = context.get_effects().get_summary(statement);
  return summary.has_side_effect(source_mapper::computes) ||
         summary.has_side_effect(source_mapper::unknown_code) ||
         summary.has_side_effect(source_mapper::input_output) ||
         std::ranges::any_of(summary.functions, [&](const source_mapper::Function* function) {
           return context.get_effects().is_recursive(*function);
         });
}

bool is_work(TransformContext& context, const source_mapper::Statement& statement) {
  return has_computation(context, statement) ||
         std::ranges::any_of(context.get_effects().get_summary(statement).mpi_calls,
                             &source_mapper::MpiCall::is_blocking);
}

std::optional<Blocker> check_crossing(TransformContext& context, const Motion& motion,
                                      const source_mapper::Statement& statement,
                                      const source_mapper::Constraints& constraints,
                                      const source_mapper::Call* ignored) {
  const source_mapper::ModRefSummary& summary = context.get_effects().get_summary(statement);
  std::optional<Blocker> possible_blocker =
      check_data_conflicts(context, motion, statement, constraints);
  if (possible_blocker && possible_blocker->is_definite()) return possible_blocker;
  if (const source_mapper::Statement* exit =
          source_mapper::find_control_transfer(statement, ignored != nullptr))
    return Blocker{Reason::control_transfer, Remedy::none, &statement, exit};
  if (statement.span.empty()) return Blocker{Reason::included_code, Remedy::none, &statement};
  if (auto blocker = check_name_conflicts(context, motion, statement)) return blocker;
  for (const MovedCall& moved_call : motion.moved_calls) {
    for (const source_mapper::MpiCall& crossed : summary.mpi_calls) {
      auto blocker = crossed.call == ignored
                         ? std::nullopt
                         : check_call_order(context, moved_call.mpi, motion.direction, crossed);
      if (blocker) blocker->statement = &statement;
      if (blocker && blocker->is_definite()) return blocker;
      if (!possible_blocker) possible_blocker = blocker;
    }
    if (!possible_blocker && motion.direction == Direction::earlier && !summary.mpi_calls.empty())
      possible_blocker = check_pending_buffers(context, moved_call, statement);
  }
  auto blocker = check_side_effects(context, motion, statement);
  if (!blocker && !possible_blocker) blocker = check_aborts(context, motion, statement);
  return blocker ? blocker : possible_blocker;
}

}  // namespace kappa::recommender
