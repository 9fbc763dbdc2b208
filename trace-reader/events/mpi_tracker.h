#pragma once

#include <span>

#include "model/reserved_tags.h"
#include "trace-reader/events/open_requests.h"
#include "trace-reader/events/poll_tracker.h"

namespace kappa::trace_reader {

/// Turns one location's records of messages, requests, collectives, one-sided epochs and collective
/// I/O into links. What runs for every message is inline.
class MpiTracker {
 public:
  using Ref = Definitions::Ref;
  using u32 = std::uint32_t;
  using u64 = std::uint64_t;

  explicit MpiTracker(const model::Trace& trace) : polls_{trace} {}

  PollTracker& get_poll_tracker() { return polls_; }

  /// Begins the step of the MPI call in `context.path`, whose role is `role`.
  void enter_call(EventContext& context, model::Role role) {
    if ((role == model::Role::mpi_test || role == model::Role::mpi_iprobe) &&
        polls_.continue_polling(context, context.path))
      return;
    context.add_step(true);
    if (role == model::Role::mpi_finalize)
      add_group_collective(context, model::LinkKind::finalize, &context.definitions.all_ranks);
  }
  void leave_call(EventContext& context) {
    if (!context.call_has_record || polls_.is_polling()) end_call(context);
  }
  /// Notes the inferred completions and restores the tables' order, after the last record.
  void finish_location(EventContext& context);

  /// `kind` is `send` or `receive`, and `peer` a rank in the communicator. The envelope is empty if
  /// the peer is MPI_PROC_NULL or undefined.
  model::Envelope make_message_envelope(EventContext& context, model::LinkKind kind, u32 peer,
                                        Ref communicator_ref, u32 tag, u64 bytes);
  /// The envelope is empty if the operation cannot wait for another rank.
  model::Envelope make_collective_envelope(EventContext& context, OTF2_CollectiveOp operation,
                                           Ref communicator_ref, u32 root, u64 sent_bytes,
                                           u64 received_bytes);

  void add_blocking_send(EventContext& context, u32 peer, Ref communicator_ref, u32 tag,
                         u64 bytes) {
    const model::Step step = begin_record(context);
    context.add_link(
        step, step,
        make_message_envelope(context, model::LinkKind::send, peer, communicator_ref, tag, bytes));
  }
  void add_blocking_receive(EventContext& context, u32 peer, Ref communicator_ref, u32 tag,
                            u64 bytes) {
    const model::Step step = begin_record(context);
    const model::Envelope envelope = make_message_envelope(context, model::LinkKind::receive, peer,
                                                           communicator_ref, tag, bytes);
    polls_.assign_polls(context, context.add_link(step, step, envelope));
  }

  /// Adds the link of a non-blocking operation, which has no completion step yet.
  void post_request(EventContext& context, u64 request, const model::Envelope& envelope);
  /// MPI matches in posting order, so a receive gets its link when it is posted, even though its
  /// envelope is known only on completion.
  void post_receive(EventContext& context, u64 request) {
    post_request(context, request, unknown_receive);
    if (polls_.has_unassigned_polls(context) &&
        context.paths[context.timeline.get_path(context.location.polls.back().step)].role !=
            model::Role::mpi_test) {
      polls_.assign_polls(context, static_cast<u32>(context.location.links.size() - 1));
    }
  }
  /// Completes a send, or a receive for which MPI gave the recorder no envelope.
  void complete_without_envelope(EventContext& context, u64 request) {
    const model::Link* link = complete_request(context, request);
    if (link != nullptr && context.location.get_envelope(*link).kind == model::LinkKind::receive)
      ++inferred_count_;
  }
  /// Completes `request` and replaces its envelope. If it was posted on another thread, or while
  /// measurement was off, it becomes a blocking operation.
  void complete_with_envelope(EventContext& context, u64 request, const model::Envelope& envelope) {
    if (model::Link* link = complete_request(context, request)) {
      link->attributes.envelope = context.intern_envelope(envelope);
    } else {
      context.add_link(context.get_current_step(), context.get_current_step(), envelope);
    }
  }

  static void begin_collective(EventContext& context) {
    if (!is_in_init_or_finalize(context)) context.split_step();
  }
  void end_collective(EventContext& context, OTF2_CollectiveOp operation, Ref communicator_ref,
                      u32 root, u64 sent_bytes, u64 received_bytes);
  /// Makes the current call a collective of `kind` on `group`, unless `group` is null or the call
  /// already has a record.
  static void add_group_collective(EventContext& context, model::LinkKind kind,
                                   const model::GroupId* group);
  /// Completes a request such as that of MPI_Rput, which has no link.
  static void complete_one_sided_request(EventContext& context) {
    if (context.get_role() == model::Role::mpi_wait || context.get_role() == model::Role::mpi_test)
      context.call_has_record = true;
  }
  /// Adds the links of MPI_Win_post, _start, _complete or _wait with each rank of `group`.
  static void synchronize_epoch(EventContext& context, Ref window, Ref group);
  /// `target` is a rank in the window's group, and `mode` a WindowLockTag.
  static void lock_window(EventContext& context, Ref window, u32 target, u32 mode);

 private:
  static constexpr model::Envelope unknown_receive{.kind = model::LinkKind::receive,
                                                   .is_guaranteed_dependency = true};

  struct Communicator {
    Ref ref = base::none<Ref>;
    model::GroupId group = base::none<model::GroupId>;
    std::span<const u32> peers;  // the world rank of each rank that its records name
    bool uses_world_ranks = false;
    bool is_single_rank = false;
  };

  const Communicator& get_communicator(EventContext& context, Ref ref) {
    if (ref != last_communicator_.ref) last_communicator_ = resolve_communicator(context, ref);
    return last_communicator_;
  }
  static bool is_in_init_or_finalize(const EventContext& context) {
    return context.get_role() == model::Role::mpi_init ||
           context.get_role() == model::Role::mpi_finalize;
  }
  Communicator resolve_communicator(EventContext& context, Ref ref);
  static u32 to_world_rank(const EventContext& context, const Communicator& communicator, u32 rank);
  /// Returns the step of the call that the record belongs to. Outside a call, it adds an empty
  /// step.
  static model::Step begin_record(EventContext& context);
  /// Returns null if `request` is not open.
  model::Link* complete_request(EventContext& context, u64 request);
  void infer_completions(EventContext& context);
  void end_call(EventContext& context);

  Communicator last_communicator_;
  absl::flat_hash_map<Ref, Communicator> communicators_;
  OpenRequests requests_;
  PollTracker polls_;
  u32 next_inference_row_ = 0;  // `infer_completions` has passed the links before it
  u64 inferred_count_ = 0;
  bool are_completions_unsorted_ = false;
};

inline MpiTracker::u32 MpiTracker::to_world_rank(const EventContext& context,
                                                 const Communicator& communicator, u32 rank) {
  if (communicator.uses_world_ranks)
    return rank < context.trace.ranks.size() ? rank : base::none<u32>;
  return rank < communicator.peers.size() ? communicator.peers[rank] : base::none<u32>;
}

inline model::Step MpiTracker::begin_record(EventContext& context) {
  context.call_has_record = true;
  if (context.is_in_library_call) return context.get_current_step();
  const model::Step step = context.add_step();
  context.add_step();
  return step;
}

inline model::Envelope MpiTracker::make_message_envelope(EventContext& context,
                                                         model::LinkKind kind, u32 peer,
                                                         Ref communicator_ref, u32 tag, u64 bytes) {
  const Communicator& communicator = get_communicator(context, communicator_ref);
  const u32 rank = to_world_rank(context, communicator, peer);
  if (rank == base::none<u32>) {
    // MPI_PROC_NULL is negative in every MPI.
    if (static_cast<std::int32_t>(peer) >= 0)
      context.import_state.notes.add_anomaly(model::TraceAnomaly::undefined_reference);
    return {};
  }
  const bool is_send = kind == model::LinkKind::send;
  // MPI may skip an edge of a neighbourhood collective that carries no data.
  const bool is_optional = bytes == 0 && model::is_neighborhood_tag(tag);
  return {.kind = kind,
          .is_waiter = !is_send || context.get_role() != model::Role::mpi_local_send,
          .is_guaranteed_dependency = is_send ? context.get_region().is_synchronous : !is_optional,
          .group = communicator.group,
          .peer = rank,
          .tag = tag,
          .bytes = bytes};
}

// While a location is read, `is_blocking_dependency` marks an open request.
inline void MpiTracker::post_request(EventContext& context, u64 request,
                                     const model::Envelope& envelope) {
  const u32 row = context.add_link(begin_record(context), base::none<model::Step>, envelope);
  context.location.links[row].attributes.is_blocking_dependency = 1;
  requests_.add_request(request, row);
}

inline model::Link* MpiTracker::complete_request(EventContext& context, u64 request) {
  const model::Step step = begin_record(context);
  const u32 row = requests_.extract_row(request);
  if (row == base::none<u32>) return nullptr;
  model::Link& link = context.location.links[row];
  if (link.completion_step != base::none<model::Step>) {
    --inferred_count_;
    are_completions_unsorted_ = true;
  }
  link.attributes.is_blocking_dependency = 0;
  link.completion_step = step;
  if (link.is_deferred()) context.location.completions.push_back(row);
  if (polls_.has_unassigned_polls(context)) polls_.assign_polls(context, row);
  return &link;
}

}  // namespace kappa::trace_reader
