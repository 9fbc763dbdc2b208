// Uses the non-blocking form of a collective, and waits after the work that does not need its
// result. The two forms do not match each other, so every call that may be part of the same
// collective instance changes too.
#include <fmt/format.h>

#include <algorithm>

#include "recommender/hint_evidence.h"
#include "recommender/legality/blocker_text.h"
#include "recommender/rewrite/split_call.h"
#include "recommender/rewrite/statement_source.h"
#include "recommender/statement_description.h"
#include "recommender/statement_lookup.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

using Kind = source_mapper::Statement::Kind;
using Reason = Blocker::Kind;
using Remedy = Blocker::Remedy;

MotionRequest make_sink_request(const source_mapper::MpiCall&) {
  return {.direction = Direction::later};
}

// Whether two ranks can make these calls in one collective instance. Only numeric roots are
// compared, since the members of an intercommunicator pass different named roots.
bool may_match_collective(TransformContext& context, const source_mapper::MpiCall& first,
                          const source_mapper::MpiCall& other) {
  const auto are_arguments_different = [&](const source_mapper::Argument* left,
                                           const source_mapper::Argument* right) {
    return left != nullptr && are_values_different(context, left, right);
  };
  const bool has_numbered_roots =
      first.root != nullptr && other.root != nullptr &&
      source_mapper::get_constant(context.get_effects().expand_term(first.root->value)) &&
      source_mapper::get_constant(context.get_effects().expand_term(other.root->value));
  return first.call->name == other.call->name &&
         !are_arguments_different(first.communicator, other.communicator) &&
         !(has_numbered_roots && are_arguments_different(first.root, other.root)) &&
         !are_arguments_different(first.operation, other.operation) &&
         !(first.operation != nullptr &&
           are_arguments_different(first.send.count, other.send.count));
}

// Returns the transitive closure of may_match_collective() from `call`.
std::vector<source_mapper::MpiCall> find_matching_calls(TransformContext& context,
                                                        const source_mapper::MpiCall& call) {
  std::vector<source_mapper::MpiCall> matching{call};
  std::set<const source_mapper::Call*> visited{call.call};
  const std::vector<source_mapper::MpiCall>& calls =
      context.get_effects().get_program_summary().mpi_calls;
  for (std::size_t index = 0; index < matching.size(); ++index) {
    context.get_effects().get_budget().charge_steps(calls.size());
    for (const source_mapper::MpiCall& other : calls) {
      if (other.kind == call.kind && !visited.contains(other.call) &&
          may_match_collective(context, matching[index], other)) {
        visited.insert(other.call);
        matching.push_back(other);
      }
    }
  }
  return matching;
}

// The call in the other arm, if all ranks reach the `if` around `call` and each arm makes exactly
// one of the `matching` calls.
const source_mapper::Call* find_other_arm(TransformContext& context,
                                          const source_mapper::Uniformity& uniformity,
                                          const source_mapper::MpiCall& call,
                                          const std::vector<source_mapper::MpiCall>& matching) {
  const auto find_branch = [](const source_mapper::Statement* inner) {
    do inner = inner->parent;
    while (inner != nullptr && inner->kind == Kind::block);
    return inner;
  };
  const source_mapper::Statement* branch = find_branch(call.call->statement);
  if (branch == nullptr || branch->kind != Kind::branch || branch->children.size() != 2 ||
      uniformity.is_divergent(*branch) || source_mapper::find_control_transfer(*branch) != nullptr)
    return nullptr;
  const source_mapper::Call* other_call = nullptr;
  for (const source_mapper::Statement& arm : branch->children) {
    int count = 0;
    for (const source_mapper::MpiCall& inner : context.get_effects().get_summary(arm).mpi_calls) {
      if (!std::ranges::contains(matching, inner.call, &source_mapper::MpiCall::call)) continue;
      if (inner.call->is_conditional || find_branch(inner.call->statement) != branch)
        return nullptr;
      if (inner.call != call.call) other_call = inner.call;
      ++count;
    }
    if (count != 1) return nullptr;
  }
  return other_call;
}

// Whether each rank makes all the `matching` calls on one communicator.
bool has_common_communicator(TransformContext& context,
                             const std::vector<source_mapper::MpiCall>& matching) {
  source_mapper::EffectAnalysis& effects = context.get_effects();
  std::set<source_mapper::Term> communicators;
  for (const source_mapper::MpiCall& member : matching) {
    const source_mapper::Term value = member.communicator->value;
    communicators.merge(
        effects.find_possible_values(value).value_or(std::set{effects.expand_term(value)}));
  }
  const source_mapper::Term communicator = *communicators.begin();
  if (communicators.size() > 1 || communicator == nullptr) return false;
  if (communicator->op == source_mapper::Op::named) return true;
  const source_mapper::Variable* variable =
      communicator->op == source_mapper::Op::load
          ? source_mapper::get_addressed_variable(communicator->left)
          : nullptr;
  if (variable == nullptr || variable->kind == source_mapper::Variable::Kind::parameter ||
      effects.get_points_to().is_escaped(variable))
    return false;
  // Only MPI sets the variable, when it creates or frees the communicator.
  return std::ranges::all_of(
      effects.get_program_summary().access_sites, [&](const source_mapper::AccessSite& site) {
        if (!site.access->is_write || !effects.get_points_to().may_overlap(
                                          effects.get_points_to().get_accessed_cells(*site.access),
                                          effects.get_points_to().get_targets(communicator->left)))
          return true;
        const auto writer = parse_mpi_statement(*site.statement);
        return writer && writer->kind == source_mapper::MpiCall::Kind::management;
      });
}

// The blocking and the non-blocking form do not match. So either every call that may match `call`
// is among the changed `sites`, or all ranks make those calls in one sequence, in which each
// matches only itself.
std::optional<Blocker> check_members(
    TransformContext& context, const std::map<const source_mapper::Call*, model::CallPathId>& sites,
    const source_mapper::MpiCall& call) {
  const source_mapper::Statement* call_statement = call.call->statement;
  if (!context.code.is_closed())
    return Blocker{Reason::open_program, Remedy::change_all_members, call_statement, nullptr,
                   "calls that can meet this one"};
  if (may_run_user_operation(context, call))
    return Blocker{Reason::user_operation, Remedy::check_operation, call_statement};
  const auto is_changed = [&](const source_mapper::Call* other) {
    return std::ranges::any_of(sites, [&](const auto& site) {
      return source_mapper::Construct{other->statement, other}.has_same_text(
          {site.first->statement, site.first});
    });
  };
  const std::vector<source_mapper::MpiCall> matching = find_matching_calls(context, call);
  const auto unchanged =
      std::ranges::find_if_not(matching, is_changed, &source_mapper::MpiCall::call);
  const source_mapper::ModRefSummary& program = context.get_effects().get_program_summary();
  if (unchanged == matching.end() && !program.has_side_effect(source_mapper::unknown_code))
    return std::nullopt;

  std::optional<source_mapper::Uniformity>& uniformity = context.proof.get_cache().uniformity;
  if (!uniformity) uniformity.emplace(context.get_effects());
  const bool is_uniform_sequence =
      std::ranges::all_of(matching, [&](const source_mapper::MpiCall& member) {
        if (!uniformity->is_divergent(*member.call->statement)) return true;
        const source_mapper::Call* other = find_other_arm(context, *uniformity, member, matching);
        return other != nullptr && is_changed(other) == is_changed(member.call);
      });
  if (is_uniform_sequence && (matching.size() == 1 || has_common_communicator(context, matching)))
    return std::nullopt;
  return Blocker{Reason::unchanged_member, Remedy::change_all_members, call_statement,
                 unchanged != matching.end()
                     ? unchanged->call->statement
                     : program.side_effects.at(source_mapper::unknown_code).statement};
}

// Adds the edits of the other ranks' calls to `hint`, or returns the reason why there can be none.
std::optional<Blocker> change_partners(TransformContext& context,
                                       const pattern_rules::Finding& finding,
                                       const source_mapper::MpiCall& waiting_call, Hint& hint) {
  std::map<const source_mapper::Call*, model::CallPathId> sites{{waiting_call.call, finding.path}};
  std::vector<const source_mapper::Call*> ordered_sites{waiting_call.call};
  for (const model::CallPathId path : finding.member_paths) {
    const auto member = find_construct(context, path);
    if (!member || member->call == nullptr || member->call->name != waiting_call.call->name) {
      return Blocker{Reason::unmapped_member, Remedy::change_all_members,
                     waiting_call.call->statement};
    }
    const bool is_duplicate =
        std::ranges::any_of(ordered_sites, [&](const source_mapper::Call* site) {
          return member->has_same_text({site->statement, site});
        });
    if (!is_duplicate && sites.emplace(member->call, path).second)
      ordered_sites.push_back(member->call);
  }
  for (const source_mapper::Call* site : ordered_sites) {
    const source_mapper::MpiCall call = *source_mapper::parse_mpi_call(*site);
    if (auto blocker = check_members(context, sites, call)) return blocker;
    if (site == waiting_call.call) continue;
    if (auto blocker = check_movable(context, call)) return blocker;
    const Motion motion = plan_proved_motion(context, call, make_sink_request);
    const SourceRange motion_range =
        motion.has_moved() ? make_source_range(context, *motion.origin, motion.get_destination())
                           : make_source_range(context, *site->statement, *site->statement);
    const auto is_free = [&](const SourceRange& range) {
      return std::ranges::none_of(hint.proof_ranges, [&](const SourceRange& existing_range) {
        return existing_range.overlaps_range(range);
      });
    };
    // Two arms of one branch may both sink their waits past it.
    const bool has_same_range = std::ranges::contains(hint.proof_ranges, motion_range);
    if (motion.has_moved() && !motion.possible_blocker &&
        (is_free(motion_range) || has_same_range) && !write_motion(context, motion, hint)) {
      std::ranges::copy(make_scenario(context, motion, sites[site]),
                        std::back_inserter(hint.scenario));
      continue;
    }
    if (auto blocker = check_insertion_point(*site->statement)) return blocker;
    const std::string request = generate_request_name(context, call);
    const SourceText text = get_source_text(context, *site->statement);
    const std::string prefix = text.get_substring({site->statement->span.begin, site->span.begin});
    hint.replacements.push_back(text.make_replacement(
        *site->statement, {fmt::format("MPI_Request {};", request),
                           prefix + format_nonblocking_call(context, call, "&" + request) + ";",
                           fmt::format("MPI_Wait(&{}, MPI_STATUS_IGNORE);", request)}));
    hint.proof_ranges.push_back(make_source_range(context, *site->statement, *site->statement));
  }
  return std::nullopt;
}

std::vector<Hint> split_collective(TransformContext& context, const pattern_rules::Finding& finding,
                                   const pattern_rules::Advice& advice) {
  for (const model::CallPathId path : finding.member_paths) prepare_proof(context, path);
  const auto call = prepare_mpi_call(context, finding.path);
  if (!call || call->kind != source_mapper::MpiCall::Kind::collective || !call->is_blocking())
    return {};
  // Open MPI orders the blocks of a repeated neighbour differently in the non-blocking form.
  if (call->call->name.starts_with("MPI_Neighbor_")) return {{.id = advice.id}};
  const bool has_data = call->receive.buffer != nullptr;
  const std::string result = has_data ? format_buffer_name(*call, true) : "the barrier";
  const auto format_advice = [&](const Motion& motion) {
    const bool is_sum_or_product =
        call->operation != nullptr && (source_mapper::is_named(call->operation->value, "MPI_SUM") ||
                                       source_mapper::is_named(call->operation->value, "MPI_PROD"));
    const source_mapper::Term type =
        is_sum_or_product ? context.get_effects().expand_term(call->send.datatype->value) : nullptr;
    const bool is_integer_type =
        type != nullptr && (type->name.contains("INT") || type->name.ends_with("LONG") ||
                            type->name.ends_with("UNSIGNED"));
    return fmt::format(
        "Use {} at line {}, on every rank, and wait for it after {}.{}",
        get_nonblocking_name(*call), call->call->line,
        describe_statement(context, motion.get_destination()),
        is_sum_or_product && !is_integer_type
            ? " The library may then add in another order, which can change the last digits."
            : "");
  };
  const auto format_evidence = [&](const Motion& motion) {
    return fmt::format("{} does not need {}", describe_crossed_work(context, motion), result);
  };
  const std::string blocked_text = fmt::format(
      "{} cannot be overlapped as the code stands. Move work that does not need {} to just after "
      "line {}, and use {}.",
      call->call->name, result, call->call->line, get_nonblocking_name(*call));
  std::vector<Hint> hints =
      generate_motion_hints(context, advice, finding.path, *call, make_sink_request,
                            {format_advice, format_evidence, blocked_text});
  if (hints[0].replacements.empty()) return hints;
  if (const auto blocker = change_partners(context, finding, *call, hints[0]))
    reject_patch(context, hints[0], *blocker, call->call->statement);
  return hints;
}

bool is_ordering_barrier(TransformContext& context, const pattern_rules::Finding& finding) {
  return context.trace.get_region(finding.path).name == "MPI_Barrier" &&
         has_ordered_operations(context.trace);
}

}  // namespace

const Transformation split_collective_transformation{.id = "split-collective",
                                                     .generate_hints = split_collective,
                                                     .is_contradicted = is_ordering_barrier};

}  // namespace kappa::recommender
