#include "recommender/legality/motion.h"

#include <algorithm>

#include "recommender/rewrite/printer.h"
#include "recommender/statement_description.h"

namespace kappa::recommender {
namespace {

using Kind = source_mapper::Statement::Kind;

bool is_temporary(source_mapper::Term address) {
  return source_mapper::get_addressed_variable(address) != nullptr &&
         address->variable->kind == source_mapper::Variable::Kind::temporary;
}

bool has_plain_condition(const source_mapper::Statement& branch) {
  return branch.kind == Kind::branch && !branch.is_from_macro &&
         !branch.condition_expression.text.empty() && branch.declared_names.empty() &&
         branch.side_effects == 0 &&
         std::ranges::all_of(branch.calls, &source_mapper::Call::is_inlined) &&
         std::ranges::none_of(branch.accesses, &source_mapper::Access::is_write);
}

void add_guard(MovedCall& moved_call, const source_mapper::Statement& branch, bool is_true_arm) {
  const source_mapper::SourceExpression& condition = branch.condition_expression;
  moved_call.guards.insert(moved_call.guards.begin(),
                           is_true_arm ? condition : make_negation(condition));
  moved_call.branches.push_back(&branch);
}

// Parses `statement` as one MPI call, perhaps under `if`s. Adds the conditions' reads to
// `protected_accesses`.
std::optional<MovedCall> parse_moved_call(const source_mapper::Statement& statement,
                                          std::vector<ProtectedAccess>& protected_accesses) {
  if (const auto call = parse_mpi_statement(source_mapper::strip_blocks(statement)))
    return MovedCall{*call, {}};
  const source_mapper::Statement& branch = source_mapper::strip_blocks(statement);
  if (!has_plain_condition(branch) || branch.children.size() != 1) return std::nullopt;
  auto moved_call = parse_moved_call(branch.children[0], protected_accesses);
  if (!moved_call) return moved_call;
  add_guard(*moved_call, branch, true);
  std::ranges::copy(collect_reads(branch, "its condition"), std::back_inserter(protected_accesses));
  return moved_call;
}

bool uses_status(const source_mapper::MpiCall& call) {
  return call.status != nullptr &&
         (call.status->value == nullptr || call.status->value->op != source_mapper::Op::named);
}

class MotionPlanner {
 public:
  MotionPlanner(TransformContext& context, const source_mapper::MpiCall& call,
                const MotionRequest& request)
      : context_{context}, request_{request} {
    current_ = {.direction = request.direction,
                .moved_calls = {{call, {}}},
                .protected_accesses = request.protected_accesses
                                          ? *request.protected_accesses
                                          : find_protected_memory(context, call, request.direction),
                .origin = request.start != nullptr ? request.start : call.call->statement};
    best_ = current_;
  }

  Motion plan_furthest_motion() {
    while (current_.origin->parent != nullptr && cross_siblings() && leave_parent()) {
    }
    best_.stop_reason = current_.stop_reason;
    best_.crossed.assign(crossed_.begin(),
                         crossed_.begin() + static_cast<std::ptrdiff_t>(best_crossed_count_));
    return best_;
  }

 private:
  bool is_hoisting() const { return request_.direction == Direction::earlier; }

  bool try_pass_blocker(const std::optional<Blocker>& blocker) {
    const bool can_pass = !blocker || (request_.is_speculative && !blocker->is_definite());
    if (!can_pass) current_.stop_reason = blocker;
    if (can_pass && !current_.possible_blocker) current_.possible_blocker = blocker;
    return can_pass;
  }

  bool cross_siblings() {
    const source_mapper::Statement& block = *current_.origin->parent;
    if (block.kind != Kind::block) return true;
    const std::size_t step = is_hoisting() ? -1 : 1;
    for (std::size_t sibling_index = source_mapper::get_child_index(*current_.origin) + step;
         sibling_index < block.children.size(); sibling_index += step) {
      const source_mapper::Statement& next = block.children[sibling_index];
      const bool has_joined = try_join_call(next);
      const auto blocker = has_joined ? std::nullopt : check_crossing(context_, current_, next);
      if (!(blocker && (try_add_setup_statement(next) || try_release_pointers(next))) &&
          !try_pass_blocker(blocker))
        return false;
      crossed_.push_back(&next);
      // A wait that has crossed computation gains nothing by crossing other messages too.
      const bool has_only_messages = !has_computation(context_, next);
      if (has_joined || !is_work(context_, next) ||
          (has_only_messages && has_crossed_computation_ && !is_hoisting()))
        continue;
      has_crossed_computation_ |= !has_only_messages;
      best_ = current_;
      best_crossed_count_ = crossed_.size();
    }
    return true;
  }

  // Tries to cross `next` by protecting only the buffers, since a started operation no longer
  // depends on the pointers to them. Bounds that use a variable which `next` changes are widened.
  bool try_release_pointers(const source_mapper::Statement& next) {
    const auto is_started = [](const MovedCall& moved_call) {
      return moved_call.mpi.request == nullptr && !uses_status(moved_call.mpi);
    };
    if (is_hoisting() || request_.protected_accesses ||
        !std::ranges::all_of(current_.moved_calls, is_started))
      return false;
    Motion widened_motion = current_;
    widened_motion.protected_accesses.clear();
    for (const ProtectedAccess& protected_access : current_.protected_accesses) {
      if (!protected_access.is_buffer) continue;
      const source_mapper::Access access =
          context_.get_effects().widen_access(protected_access.access, next);
      if (context_.get_effects().may_move_storage(next, access.address)) return false;
      add_protected_buffer(widened_motion.protected_accesses, {access, protected_access.name, true},
                           context_.get_terms());
    }
    if (check_crossing(context_, widened_motion, next)) return false;
    current_ = std::move(widened_motion);
    return true;
  }

  // Tries to hoist `next` with the calls. It must be a declaration or an assignment to a local
  // variable, and must not conflict with the buffers.
  bool try_add_setup_statement(const source_mapper::Statement& next) {
    const bool is_simple = is_hoisting() && next.kind == Kind::simple && next.children.empty() &&
                           next.side_effects == 0 && !next.is_from_macro && !next.span.empty() &&
                           std::ranges::all_of(next.calls, &source_mapper::Call::is_inlined);
    const auto is_read_or_local_write = [](const source_mapper::Access& access) {
      const source_mapper::Variable* variable =
          source_mapper::get_addressed_variable(access.address);
      return !access.is_write ||
             (variable != nullptr && variable->kind <= source_mapper::Variable::Kind::parameter);
    };
    if (!is_simple || !std::ranges::all_of(next.accesses, is_read_or_local_write) ||
        may_touch_shared_memory(context_, context_.get_effects().get_summary(next)))
      return false;
    Motion buffers = current_;
    std::erase_if(buffers.protected_accesses, [](const ProtectedAccess& protected_access) {
      return !protected_access.is_buffer;
    });
    if (check_data_conflicts(context_, buffers, next, {})) return false;
    for (const source_mapper::Access& access : next.accesses) {
      const source_mapper::Variable* variable = source_mapper::get_base_variable(access.address);
      current_.protected_accesses.push_back({access, variable != nullptr
                                                         ? quote_expression(variable->name)
                                                         : "one of the call's arguments"});
    }
    current_.setup_statements.insert(current_.setup_statements.begin(), &next);
    return true;
  }

  bool try_join_call(const source_mapper::Statement& next) {
    std::vector<ProtectedAccess> protected_accesses;
    const auto moved_call =
        request_.can_join ? parse_moved_call(next, protected_accesses) : std::nullopt;
    if (!moved_call || best_crossed_count_ > 0 ||
        (!current_.setup_statements.empty() && !next.declared_names.empty()) ||
        !request_.can_join(moved_call->mpi) || check_movable(context_, moved_call->mpi) ||
        (!is_hoisting() && !moved_call->guards.empty() && uses_status(moved_call->mpi))) {
      return false;
    }
    if (check_name_conflicts(context_, current_, next)) return false;
    // Calls that are hoisted together keep their order, so only their accesses can conflict.
    if (is_hoisting() ? check_data_conflicts(context_, current_, next, {})
                      : check_crossing(context_, current_, next))
      return false;
    if (is_hoisting() && moved_call->mpi.is_receive() &&
        check_early_post(context_, moved_call->mpi, current_.moved_calls.back().mpi))
      return false;
    const std::vector<ProtectedAccess> call_accesses =
        find_protected_memory(context_, moved_call->mpi, request_.direction);
    if (is_hoisting() && writes_condition(call_accesses, protected_accesses)) return false;
    current_.moved_calls.insert(
        is_hoisting() ? current_.moved_calls.begin() : current_.moved_calls.end(), *moved_call);
    protected_accesses.append_range(call_accesses);
    current_.protected_accesses.append_range(protected_accesses);
    return true;
  }

  // A guard is evaluated again at the wait, when a started receive may have changed its operands.
  bool writes_condition(const std::vector<ProtectedAccess>& protected_accesses,
                        const std::vector<ProtectedAccess>& condition_reads) {
    return std::ranges::any_of(protected_accesses, [&](const ProtectedAccess& memory) {
      return memory.access.is_write &&
             std::ranges::any_of(condition_reads, [&](const ProtectedAccess& read) {
               return source_mapper::may_overlap(context_.get_effects(), *current_.origin->function,
                                                 memory.access, read.access);
             });
    });
  }

  // Moves the origin out of its block or branch, and returns whether that is legal. A branch's
  // condition becomes a guard of the calls.
  bool leave_parent() {
    const source_mapper::Statement& parent = *current_.origin->parent;
    const bool can_split =
        std::ranges::all_of(current_.moved_calls, [&](const MovedCall& moved_call) {
          return moved_call.mpi.request == nullptr &&
                 (is_hoisting() || !uses_status(moved_call.mpi));
        });
    if (!can_split || !current_.setup_statements.empty() || request_.start != nullptr ||
        parent.is_from_macro || (parent.side_effects & source_mapper::unknown_code) != 0)
      return false;
    if (parent.kind == Kind::block) {
      if (!is_hoisting() && ends_protected_lifetime(parent)) return false;
    } else if (!has_plain_condition(parent)) {
      return false;
    } else {
      const std::vector<ProtectedAccess> reads = collect_reads(parent, "its condition");
      if (is_hoisting() && writes_condition(current_.protected_accesses, reads)) return false;
      if (is_hoisting()) current_.protected_accesses.append_range(reads);
      for (MovedCall& moved_call : current_.moved_calls)
        add_guard(moved_call, parent, source_mapper::get_child_index(*current_.origin) == 0);
    }
    current_.origin = &parent;
    return true;
  }

  bool ends_protected_lifetime(const source_mapper::Statement& block) {
    source_mapper::PointsTo& pointers = context_.get_effects().get_points_to();
    bool ends_lifetime = !block.calls.empty() || block.side_effects != 0;
    for (const source_mapper::Statement& statement : block.children) {
      std::vector<const source_mapper::Variable*> local_variables = statement.declared_variables;
      for (const source_mapper::Access& access : statement.accesses) {
        if (is_temporary(access.address)) local_variables.push_back(access.address->variable);
      }
      for (const source_mapper::Variable* variable : local_variables) {
        const source_mapper::Cells& variable_cells =
            pointers.get_targets(context_.get_terms().make_address(variable));
        ends_lifetime |= std::ranges::any_of(
            current_.protected_accesses, [&](const ProtectedAccess& protected_access) {
              return pointers.may_overlap(variable_cells,
                                          pointers.get_accessed_cells(protected_access.access));
            });
      }
    }
    return ends_lifetime;
  }

  TransformContext& context_;
  const MotionRequest& request_;
  Motion current_;
  Motion best_;
  std::vector<const source_mapper::Statement*> crossed_;
  std::size_t best_crossed_count_ = 0;
  bool has_crossed_computation_ = false;
};

}  // namespace

Motion plan_motion(TransformContext& context, const source_mapper::MpiCall& call,
                   const MotionRequest& request) {
  Motion motion = MotionPlanner{context, call, request}.plan_furthest_motion();
  if (!motion.has_moved() && request.can_join) {
    MotionRequest single_call_request = request;
    single_call_request.can_join = nullptr;
    if (Motion single_call_motion =
            MotionPlanner{context, call, single_call_request}.plan_furthest_motion();
        single_call_motion.has_moved())
      return single_call_motion;
  }
  // The adjacent call on the other side joins too, if the destination stays the same.
  while (motion.has_moved() && request.can_join && motion.origin->parent->kind == Kind::block) {
    const bool is_hoisting = request.direction == Direction::earlier;
    const source_mapper::Statement* boundary_statement =
        &(is_hoisting ? motion.moved_calls.back() : motion.moved_calls.front()).get_statement();
    if (boundary_statement->parent->kind != Kind::block ||
        boundary_statement->parent->children.size() == 1)
      boundary_statement = motion.origin;
    const std::size_t sibling_index =
        source_mapper::get_child_index(*boundary_statement) + (is_hoisting ? 1 : -1);
    std::vector<ProtectedAccess> condition_reads;
    const auto next =
        sibling_index < boundary_statement->parent->children.size()
            ? parse_moved_call(boundary_statement->parent->children[sibling_index], condition_reads)
            : std::nullopt;
    if (!next || !request.can_join(next->mpi) || check_movable(context, next->mpi)) break;
    Motion wider_motion = MotionPlanner{context, next->mpi, request}.plan_furthest_motion();
    if (!wider_motion.has_moved() || &wider_motion.get_destination() != &motion.get_destination() ||
        wider_motion.moved_calls.size() <= motion.moved_calls.size())
      break;
    motion = std::move(wider_motion);
  }
  return motion;
}

}  // namespace kappa::recommender
