#include "recommender/legality/message_order.h"

#include <algorithm>

#include "source-mapper/dependence/rank_guards.h"

namespace kappa::recommender {
namespace {

using Reason = Blocker::Kind;
using Remedy = Blocker::Remedy;

// A wildcard is negative in every library. A value that is not known can be one only if the
// program names the wildcard somewhere.
bool may_be_wildcard(TransformContext& context, const source_mapper::Argument* argument,
                     const char* wildcard) {
  if (const auto values = context.get_effects().find_possible_values(argument->value)) {
    return std::ranges::any_of(*values, [&](source_mapper::Term value) {
      return source_mapper::is_named(value, wildcard) ||
             source_mapper::get_constant(value).value_or(0) < 0;
    });
  }
  return !context.code.is_closed() || context.code.get_program().wildcards.contains(wildcard);
}

bool may_match_any_source(TransformContext& context, const source_mapper::MpiCall& call) {
  return call.is_receive() && may_be_wildcard(context, call.receive.peer, "MPI_ANY_SOURCE");
}

bool may_use_any_tag(TransformContext& context) {
  std::optional<bool>& cached = context.proof.get_cache().may_use_any_tag;
  if (!cached) {
    cached = !context.code.is_closed() ||
             std::ranges::any_of(context.get_effects().get_program_summary().mpi_calls,
                                 [&](const source_mapper::MpiCall& call) {
                                   return call.is_receive() &&
                                          may_be_wildcard(context, call.receive.tag, "MPI_ANY_TAG");
                                 });
  }
  return *cached;
}

// A peer learns that a receive has been posted only through a synchronous send.
bool may_observe_posts(TransformContext& context) {
  const source_mapper::ModRefSummary& program = context.get_effects().get_program_summary();
  return !context.code.is_closed() || program.has_side_effect(source_mapper::unknown_code) ||
         std::ranges::any_of(program.mpi_calls, &source_mapper::MpiCall::is_synchronous);
}

bool may_share_channel(TransformContext& context, const source_mapper::MpiCall& first,
                       const source_mapper::MpiCall& other, bool compares_sends) {
  const source_mapper::Message& left = compares_sends ? first.send : first.receive;
  const source_mapper::Message& right = compares_sends ? other.send : other.receive;
  return !are_values_different(context, left.peer, right.peer) &&
         !are_values_different(context, first.communicator, other.communicator) &&
         (!are_values_different(context, left.tag, right.tag) ||
          (compares_sends && may_use_any_tag(context)));
}

// Whether `call` may free the request of an incomplete operation. Only a later message can then
// show that the operation is over. A persistent request is freed after its last wait.
bool may_free_active_request(TransformContext& context, const source_mapper::MpiCall& call) {
  if (!call.has_name("MPI_Request_free")) return false;
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  const std::vector<source_mapper::MpiCall>& calls =
      context.get_effects().get_program_summary().mpi_calls;
  const auto may_make_request = [&](bool is_persistent) {
    return std::ranges::any_of(calls, [&](const source_mapper::MpiCall& start) {
      return start.starts_request() && start.call->name.ends_with("_init") == is_persistent &&
             pointers.may_overlap(pointers.get_targets(start.request->value),
                                  pointers.get_targets(call.request->value));
    });
  };
  return may_make_request(false) || !may_make_request(true);
}

std::optional<Blocker> search_order_observer(TransformContext& context) {
  const source_mapper::ModRefSummary& program = context.get_effects().get_program_summary();
  for (const source_mapper::MpiCall& call : program.mpi_calls) {
    const source_mapper::Statement* statement = call.call->statement;
    if (may_match_any_source(context, call))
      return Blocker{Reason::wildcard_source, Remedy::check_order, statement};
    if (call.kind == source_mapper::MpiCall::Kind::test || call.has_name("MPI_Iprobe") ||
        call.has_name("MPI_Improbe"))
      return Blocker{Reason::polling, Remedy::check_order, statement};
    if (may_free_active_request(context, call))
      return Blocker{Reason::signal, Remedy::check_order, statement};
    if (call.is_ready_mode()) return Blocker{Reason::ready_send, Remedy::check_order, statement};
    if (call.is_buffered()) return Blocker{Reason::buffered_send, Remedy::check_order, statement};
  }
  for (const source_mapper::SideEffect side_effect :
       {source_mapper::changes_files, source_mapper::shares_memory, source_mapper::unknown_code}) {
    if (!program.has_side_effect(side_effect)) continue;
    return Blocker{.kind = Reason::side_effect,
                   .remedy = Remedy::check_order,
                   .statement = program.side_effects.at(side_effect).statement,
                   .side_effect = side_effect};
  }
  const source_mapper::Statement* output = source_mapper::find_multi_rank_output(
      context.get_effects(), context.proof.get_invariant_values());
  if (output == nullptr) return std::nullopt;
  return Blocker{Reason::ordered_output, Remedy::check_order, output};
}

}  // namespace

bool are_values_different(TransformContext& context, const source_mapper::Argument* first,
                          const source_mapper::Argument* other) {
  const auto left = context.get_effects().find_possible_values(first->value);
  const auto right = context.get_effects().find_possible_values(other->value);
  if (!left || !right) return false;
  // Other names may be wildcards, or stand for a number or for each other.
  const auto is_comparable = [](source_mapper::Term value) {
    static const std::set<std::string> names{
        "MPI_COMM_WORLD", "MPI_COMM_SELF", "MPI_PROC_NULL", "MPI_SUM",    "MPI_PROD",  "MPI_MAX",
        "MPI_MIN",        "MPI_LAND",      "MPI_LOR",       "MPI_MAXLOC", "MPI_MINLOC"};
    return value->op == source_mapper::Op::named ? names.contains(value->name) : value->number >= 0;
  };
  return std::ranges::all_of(*right, is_comparable) &&
         std::ranges::all_of(*left, [&](source_mapper::Term value) {
           return is_comparable(value) && !right->contains(value);
         });
}

bool may_run_user_operation(TransformContext& context, const source_mapper::MpiCall& call) {
  return call.operation != nullptr &&
         !context.get_effects().find_possible_values(call.operation->value);
}

std::optional<Blocker> find_order_observer(TransformContext& context,
                                           const source_mapper::Statement& origin) {
  if (!context.code.is_closed())
    return Blocker{Reason::open_program, Remedy::check_order, &origin, nullptr, "of its messages"};
  std::optional<std::optional<Blocker>>& cached = context.proof.get_cache().order_observer;
  if (!cached) cached = search_order_observer(context);
  return *cached;
}

std::optional<Blocker> check_early_post(TransformContext& context,
                                        const source_mapper::MpiCall& first,
                                        const source_mapper::MpiCall& second) {
  if (may_match_any_source(context, second) || may_match_any_source(context, first))
    return Blocker{Reason::wildcard_post, Remedy::check_order, first.call->statement};
  return may_observe_posts(context) ? find_order_observer(context, *second.call->statement)
                                    : std::nullopt;
}

std::optional<Blocker> check_call_order(TransformContext& context,
                                        const source_mapper::MpiCall& moved, Direction direction,
                                        const source_mapper::MpiCall& crossed) {
  const source_mapper::Statement* crossed_statement = crossed.call->statement;
  const auto make_blocker = [&](Reason reason, Remedy remedy) {
    return Blocker{reason, remedy, crossed_statement, crossed_statement};
  };
  const auto make_observer_blocker =
      [&](const std::optional<Blocker>& observer) -> std::optional<Blocker> {
    if (!observer) return std::nullopt;
    Blocker blocker = make_blocker(Reason::observed_order, Remedy::check_order);
    blocker.cause = std::make_shared<Blocker>(*observer);
    return blocker;
  };
  const auto check_unobserved = [&] {
    return make_observer_blocker(find_order_observer(context, *moved.call->statement));
  };
  if (crossed.kind == source_mapper::MpiCall::Kind::management ||
      crossed.kind == source_mapper::MpiCall::Kind::other)
    return make_blocker(Reason::crossed_call, Remedy::none);
  if (crossed.kind == source_mapper::MpiCall::Kind::one_sided ||
      crossed.kind == source_mapper::MpiCall::Kind::file)
    return make_blocker(Reason::signal, Remedy::check_order);
  if (crossed.is_ready_mode()) return make_blocker(Reason::signal, Remedy::none);
  if (may_run_user_operation(context, crossed))
    return make_blocker(Reason::user_operation, Remedy::check_operation);

  if (direction == Direction::later) {
    // A persistent request may be started again through a copy of its handle.
    if (moved.kind == source_mapper::MpiCall::Kind::wait &&
        crossed.kind == source_mapper::MpiCall::Kind::start)
      return make_blocker(Reason::persistent_start, Remedy::check_order);
    // The completion of a standard-mode send implies nothing about the receiver.
    if (moved.is_send() && !moved.is_receive() && !moved.is_synchronous()) return std::nullopt;
    if (crossed.kind == source_mapper::MpiCall::Kind::message && !crossed.is_send() &&
        moved.is_receive())
      return make_observer_blocker(check_early_post(context, moved, crossed));
    return crossed.kind == source_mapper::MpiCall::Kind::wait ? std::nullopt : check_unobserved();
  }
  if (crossed.kind == source_mapper::MpiCall::Kind::start)
    return make_blocker(Reason::persistent_start, Remedy::check_order);
  if (moved.is_send()) {
    if (crossed.is_send() && may_share_channel(context, moved, crossed, true))
      return make_blocker(Reason::same_send_channel, Remedy::check_channel);
    return check_unobserved();
  }
  if (crossed.is_receive() && may_share_channel(context, moved, crossed, false))
    return make_blocker(Reason::same_receive_channel, Remedy::check_channel);
  return make_observer_blocker(check_early_post(context, crossed, moved));
}

}  // namespace kappa::recommender
