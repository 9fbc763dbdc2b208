#include "recommender/legality/failure_paths.h"

#include <algorithm>

#include "recommender/legality/abort_conditions.h"
#include "recommender/statement_description.h"
#include "source-mapper/dependence/rank_guards.h"

namespace kappa::recommender {
namespace {

using Kind = source_mapper::Statement::Kind;

constexpr int max_call_depth = 8;

// Whether `statement` always ends in an abort, an exit whose status is not 0, or a throw.
bool always_fails(const source_mapper::Program& program, const source_mapper::Statement& statement,
                  int call_depth = 0) {
  if (statement.kind == Kind::block) {
    return !statement.children.empty() &&
           always_fails(program, statement.children.back(), call_depth) &&
           source_mapper::find_control_transfer(statement) == nullptr;
  }
  if (statement.kind != Kind::simple || statement.has_conditional_operator) return false;
  if (!statement.is_call) {
    return (statement.side_effects & source_mapper::exits_nonlocally) != 0 &&
           std::ranges::contains(statement.flows, true, [](const source_mapper::ValueFlow& flow) {
             const source_mapper::Variable* destination =
                 source_mapper::get_base_variable(flow.destination);
             return destination != nullptr &&
                    destination->kind == source_mapper::Variable::Kind::unknown;
           });
  }
  const source_mapper::Call& call = statement.calls.back();
  if (const source_mapper::Function* callee = program.find_callee(call))
    return call_depth < max_call_depth && always_fails(program, callee->body, call_depth + 1);
  return is_abort(call) || (call.name.ends_with("exit") &&
                            (call.side_effects & source_mapper::exits_nonlocally) != 0 &&
                            call.arguments.size() == 1 &&
                            source_mapper::get_constant(call.arguments[0].value).value_or(0) != 0);
}

bool is_standard_error(const source_mapper::Argument& argument) {
  const source_mapper::Term value = argument.value;
  const source_mapper::Variable* stream = source_mapper::get_addressed_variable(
      value != nullptr && value->op == source_mapper::Op::load ? value->left : value);
  return stream != nullptr && stream->kind == source_mapper::Variable::Kind::global &&
         (stream->name == "stderr" || stream->name == "cerr" || stream->name == "clog");
}

bool may_be_communicator_size(TransformContext& context, const source_mapper::Access& read) {
  return std::ranges::any_of(context.proof.get_invariant_values().find_values(read.address),
                             [](source_mapper::Term value) {
                               return value != nullptr && value->op == source_mapper::Op::comm_size;
                             });
}

// Whether the number `term` is computed from the memory of `read`. Pointers and indices that only
// locate its operands do not count.
bool has_operand(TransformContext& context, source_mapper::Term term,
                 const source_mapper::Access& read) {
  if (term == nullptr) return false;
  if (term->op != source_mapper::Op::load)
    return has_operand(context, term->left, read) || has_operand(context, term->right, read);
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  return pointers.may_overlap(
      pointers.get_accessed_cells({term->left, context.get_terms().make_constant(1)}),
      pointers.get_accessed_cells(read));
}

// The peer or tag of `motion` that is computed from `read`, or null.
const source_mapper::Argument* find_envelope_argument(TransformContext& context,
                                                      const Motion& motion,
                                                      const source_mapper::Access& read) {
  for (const MovedCall& moved_call : motion.moved_calls) {
    for (const source_mapper::Argument* argument :
         {moved_call.mpi.send.peer, moved_call.mpi.send.tag, moved_call.mpi.receive.peer,
          moved_call.mpi.receive.tag}) {
      if (argument != nullptr &&
          (has_operand(context, argument->value, read) ||
           has_operand(context, context.get_effects().expand_term(argument->value), read)))
        return argument;
    }
  }
  return nullptr;
}

Blocker make_validation_blocker(const source_mapper::Statement& statement,
                                const std::string& name) {
  return {Blocker::Kind::validation, Blocker::Remedy::check_returns, &statement, nullptr, name};
}

// The calls would otherwise start with values that the check rejects.
std::optional<Blocker> check_validated_arguments(
    TransformContext& context, const Motion& motion, const source_mapper::Statement& statement,
    const std::vector<const source_mapper::Call*>& aborts) {
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  for (const AbortCondition& condition : find_abort_conditions(context, statement, aborts)) {
    for (const source_mapper::Access& read : condition.reads) {
      for (const ProtectedAccess& protected_access : motion.protected_accesses) {
        if ((protected_access.is_buffer || condition.is_precondition) &&
            pointers.may_overlap(pointers.get_accessed_cells(read),
                                 pointers.get_accessed_cells(protected_access.access)))
          return make_validation_blocker(statement, protected_access.name);
      }
    }
    for (const source_mapper::Access& read :
         condition.is_precondition ? condition.reads : condition.direct_reads) {
      if (const source_mapper::Argument* argument = find_envelope_argument(context, motion, read))
        return make_validation_blocker(statement, quote_expression(argument->text));
      if (may_be_communicator_size(context, read))
        return make_validation_blocker(statement, "the number of ranks");
    }
  }
  return std::nullopt;
}

// An abort ends all ranks, so the order of a message and an abort decides which files are complete.
std::optional<Blocker> check_interrupted_output(
    TransformContext& context, const Motion& motion, const source_mapper::Statement& statement,
    const std::vector<const source_mapper::Call*>& aborts) {
  const source_mapper::ModRefSummary& program = context.get_effects().get_program_summary();
  const bool is_barrier = motion.moved_calls[0].mpi.has_name("MPI_Barrier");
  const source_mapper::SideEffect output =
      is_barrier && program.has_side_effect(source_mapper::prints) ? source_mapper::prints
                                                                   : source_mapper::changes_files;
  if (!program.has_side_effect(output)) return std::nullopt;
  for (const source_mapper::Call* call : aborts) {
    const std::vector<AbortCondition> conditions =
        find_abort_conditions(context, statement, {call});
    if (conditions.empty() || !std::ranges::all_of(conditions, &AbortCondition::checks_allocation))
      return Blocker{Blocker::Kind::interrupted_output, Blocker::Remedy::check_returns, &statement,
                     program.side_effects.at(output).statement};
  }
  return std::nullopt;
}

// The other ranks wait in the calls of `motion` while one rank checks what `statement` reads.
std::optional<Blocker> check_remote_validation(TransformContext& context, const Motion& motion,
                                               const source_mapper::Statement& statement) {
  for (const source_mapper::Statement* inner = &motion.moved_calls[0].get_statement();
       inner->parent != nullptr && inner->parent->kind != Kind::loop; inner = inner->parent) {
    for (std::size_t index = source_mapper::get_child_index(*inner); index-- > 0;) {
      const source_mapper::Statement& earlier = inner->parent->children[index];
      context.get_effects().get_budget().charge_steps(1);
      if (const auto call = parse_mpi_statement(earlier); call && call->is_blocking())
        return std::nullopt;
      std::vector<const source_mapper::Call*> aborts = find_aborts(context, earlier);
      std::erase_if(aborts, [&](const source_mapper::Call* call) {
        return !source_mapper::runs_on_one_rank(
            context.get_effects(), context.proof.get_invariant_values(), *call->statement);
      });
      if (auto blocker = check_validated_work(context, earlier, aborts, statement)) return blocker;
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_diagnostic(const source_mapper::Program& program,
                   const source_mapper::Statement& statement) {
  const auto has_standard_error = [](const source_mapper::Call& call) {
    return std::ranges::any_of(call.arguments, is_standard_error);
  };
  if (statement.kind == Kind::simple && std::ranges::any_of(statement.calls, has_standard_error))
    return true;
  for (const source_mapper::Statement* outer = &statement; outer->parent != nullptr;
       outer = outer->parent) {
    if (always_fails(program, *outer)) return true;
    const source_mapper::Statement& parent = *outer->parent;
    const bool is_whole_program = parent.parent == nullptr && parent.function->name == "main";
    if (parent.kind != Kind::block || is_whole_program) continue;
    const auto remaining =
        std::span{parent.children}.subspan(source_mapper::get_child_index(*outer));
    if (always_fails(program, remaining.back()) &&
        std::ranges::none_of(remaining, [](const source_mapper::Statement& next) {
          return source_mapper::find_control_transfer(next) != nullptr;
        }))
      return true;
  }
  return false;
}

std::optional<Blocker> check_validated_work(TransformContext& context,
                                            const source_mapper::Statement& validation,
                                            std::vector<const source_mapper::Call*> aborts,
                                            const source_mapper::Statement& work) {
  if (aborts.empty()) return std::nullopt;
  const source_mapper::ModRefSummary& summary = context.get_effects().get_summary(work);
  // The work repeats the checks of the functions and accessors that it calls.
  std::erase_if(aborts, [&](const source_mapper::Call* call) {
    return call->is_implicit || summary.functions.contains(call->statement->function);
  });
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  for (const AbortCondition& condition : find_abort_conditions(context, validation, aborts)) {
    for (const source_mapper::Access& read : condition.direct_reads) {
      context.get_effects().get_budget().charge_steps(summary.access_sites.size());
      const bool is_used =
          std::ranges::any_of(summary.access_sites, [&](const source_mapper::AccessSite& site) {
            return !site.access->is_write &&
                   pointers.may_overlap(pointers.get_accessed_cells(read),
                                        pointers.get_accessed_cells(*site.access));
          });
      if (is_used)
        return make_validation_blocker(validation,
                                       "what " + describe_statement(context, work) + " uses");
    }
  }
  return std::nullopt;
}

std::optional<Blocker> check_aborts(TransformContext& context, const Motion& motion,
                                    const source_mapper::Statement& statement) {
  const bool is_earlier = motion.direction == Direction::earlier;
  // A standard send shows its sender nothing, and a posted receive shows its peer nothing.
  const bool is_signal = std::ranges::any_of(motion.moved_calls, [&](const MovedCall& moved_call) {
    const source_mapper::MpiCall& call = moved_call.mpi;
    return is_earlier ? call.is_send()
                      : call.kind != source_mapper::MpiCall::Kind::message || call.is_receive() ||
                            call.is_synchronous();
  });
  if ((!is_earlier && !is_signal) || !may_program_abort(context)) return std::nullopt;
  const std::vector<const source_mapper::Call*> aborts = find_aborts(context, statement);
  auto blocker = is_earlier ? check_validated_arguments(context, motion, statement, aborts)
                            : check_remote_validation(context, motion, statement);
  if (blocker || !is_signal) return blocker;
  return check_interrupted_output(context, motion, statement, aborts);
}

}  // namespace kappa::recommender
