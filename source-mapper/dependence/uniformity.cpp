#include "source-mapper/dependence/uniformity.h"

#include <algorithm>

namespace kappa::source_mapper {
namespace {

using Kind = Statement::Kind;

// The buffer that `statement` fills with the same values on all ranks, if it is such a call.
const Argument* find_uniform_result(const Statement& statement) {
  const auto call = statement.is_call ? parse_mpi_call(statement.calls.back()) : std::nullopt;
  const bool is_uniform = call && call->kind == MpiCall::Kind::collective &&
                          (call->has_name("MPI_Allreduce") || call->has_name("MPI_Allgather") ||
                           call->has_name("MPI_Bcast")) &&
                          is_named(call->communicator->value, "MPI_COMM_WORLD");
  return is_uniform ? call->receive.buffer : nullptr;
}

}  // namespace

Uniformity::Uniformity(EffectAnalysis& effects)
    : effects_{effects}, pointers_{effects.get_points_to()} {
  const ModRefSummary& program = effects.get_program_summary();
  // An exception that one rank catches skips statements that the analysis cannot name.
  const bool has_hidden_exits =
      program.has_side_effect(catches) && program.has_side_effect(exits_nonlocally);
  for (const auto& [key, function] : effects.get_code_base().get_program().functions) {
    if (has_hidden_exits || (!pointers_.has_known_callers(*function) && function->name != "main"))
      divergent_functions_.insert(function.get());
  }
  do {
    has_changed_ = false;
    for (const auto& [key, function] : effects.get_code_base().get_program().functions)
      visit_statement(function->body, divergent_functions_.contains(function.get()));
  } while (has_changed_);
}

bool Uniformity::is_divergent(const Statement& statement) const {
  return divergent_.contains(&statement);
}

bool Uniformity::is_varying(const Cells& cells) {
  return std::ranges::any_of(cells, [&](Cell cell) {
    const Variable* object = &pointers_.get_object(cell);
    // Unanalysed code may write any escaped object.
    const bool is_externally_written = pointers_.is_escaped(object) &&
                                       effects_.get_program_summary().has_side_effect(unknown_code);
    return is_externally_written || object->is_thread_local ||
           pointers_.may_overlap({cell}, varying_[object]) ||
           (pointers_.is_escaped(object) &&
            !varying_[effects_.get_terms().make_unknown_pointer()->variable].empty());
  });
}

void Uniformity::mark_varying(const Cells& cells) {
  for (const Cell cell : cells) {
    Cells& varying_cells = varying_[&pointers_.get_object(cell)];
    if (std::ranges::contains(varying_cells, cell)) continue;
    varying_cells.push_back(cell);
    has_changed_ = true;
  }
}

bool Uniformity::reads_varying(const Statement& statement) {
  if ((statement.side_effects &
       (varies_by_process | unknown_code | synchronises | shares_memory)) != 0)
    return true;
  // The address of a variable differs among processes, and so may an integer that was made of one.
  const Term addresses = effects_.get_terms().make_internal_global("addresses");
  if (std::ranges::contains(statement.flows, addresses, &ValueFlow::destination)) return true;
  const auto has_varying_result = [&](const Call& call) {
    if (call.target == Call::Target::library || call.is_inlined) return false;
    const Function* callee = effects_.get_code_base().get_program().find_callee(call);
    return callee == nullptr || callee->has_unknown_effects ||
           is_varying(pointers_.get_targets(effects_.get_terms().make_address(callee->result)));
  };
  return std::ranges::any_of(statement.calls, has_varying_result) ||
         std::ranges::any_of(statement.accesses, [&](const Access& access) {
           return !access.is_write && is_varying(pointers_.get_accessed_cells(access));
         });
}

// Marks the statements that the divergent control transfer `exit` may skip as divergent.
void Uniformity::mark_exit(const Statement& exit) {
  const bool leaves_function = exit.kind == Kind::exit_function || exit.kind == Kind::jump;
  const auto mark_divergent = [&](const Statement& skipped) {
    has_changed_ |= divergent_.insert(&skipped).second;
  };
  if (exit.kind == Kind::jump) mark_divergent(exit.function->body);
  for (const Statement* inner = &exit; inner->parent != nullptr; inner = inner->parent) {
    const Statement& parent = *inner->parent;
    if (parent.kind == Kind::loop) mark_divergent(parent);
    if (parent.kind == Kind::loop && !leaves_function) return;
    if (parent.kind != Kind::block) continue;
    for (std::size_t index = get_child_index(*inner) + 1; index < parent.children.size(); ++index)
      mark_divergent(parent.children[index]);
  }
}

void Uniformity::visit_call(const Call& call, bool is_divergent) {
  const Function* callee = effects_.get_code_base().get_program().find_callee(call);
  if (callee == nullptr) return;
  const bool has_varying_arguments = reads_varying(*call.statement);
  if (is_divergent || (call.is_conditional && has_varying_arguments))
    has_changed_ |= divergent_functions_.insert(callee).second;
  for (std::size_t index = 0; index < callee->parameters.size(); ++index) {
    // An exact term contains all operands of the argument.
    const Term value = index < call.arguments.size() ? call.arguments[index].value : nullptr;
    const bool is_uniform =
        !has_varying_arguments || (value != nullptr && value->is_exact && !is_varying(value));
    if (!is_uniform)
      mark_varying(
          pointers_.get_targets(effects_.get_terms().make_address(callee->parameters[index])));
  }
}

bool Uniformity::is_varying(Term term) {
  return std::ranges::any_of(effects_.get_terms().collect_operands(term), [&](Term address) {
    return is_varying(
        pointers_.get_accessed_cells({address, effects_.get_terms().make_constant(1)}));
  });
}

void Uniformity::visit_statement(const Statement& statement, bool is_divergent) {
  effects_.get_budget().charge_steps(statement.accesses.size() + 1);
  const bool is_value_varying = reads_varying(statement);
  is_divergent |=
      divergent_.contains(&statement) ||
      (is_value_varying && (statement.kind == Kind::loop ||
                            (statement.has_conditional_operator && !statement.is_call)));
  if (is_divergent) {
    has_changed_ |= divergent_.insert(&statement).second;
    if (statement.kind >= Kind::exit_function) mark_exit(statement);
  }
  const Argument* uniform_result = is_divergent ? nullptr : find_uniform_result(statement);
  for (const Access& access : statement.accesses) {
    if (access.is_write && (is_value_varying || is_divergent) &&
        (uniform_result == nullptr || access.address != uniform_result->value ||
         is_varying(access.address) || is_varying(access.bytes)))
      mark_varying(pointers_.get_accessed_cells(access));
  }
  for (const Call& call : statement.calls) visit_call(call, is_divergent);
  // The number of threads, and the order of their updates, may differ among ranks.
  const bool splits_control = is_value_varying && statement.kind != Kind::block;
  for (const Statement& child : statement.children)
    visit_statement(child, is_divergent || splits_control || statement.directive.has_value());
}

}  // namespace kappa::source_mapper
