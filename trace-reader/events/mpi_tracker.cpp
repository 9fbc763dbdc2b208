#include "trace-reader/events/mpi_tracker.h"

#include <algorithm>

namespace kappa::trace_reader {

namespace {

// The tags of the three channels between the ends of a one-sided epoch.
enum EpochTag : std::uint32_t { post_for_start, post_for_complete, complete_for_wait };

}  // namespace

MpiTracker::Communicator MpiTracker::resolve_communicator(EventContext& context, Ref ref) {
  if (const Communicator* cached = find_value(communicators_, ref)) return *cached;
  Communicator communicator{ref};
  if (const Definitions::Communicator* definition =
          find_value(context.definitions.communicators, ref)) {
    const model::Group& group = context.trace.groups[definition->group];
    std::span<const u32> peers{group.members};
    if (group.kind == model::Group::Kind::self) peers = {&context.location.rank, 1};
    if (group.first_side_size != 0) {
      const std::span<const u32> first = peers.first(group.first_side_size);
      peers =
          std::ranges::contains(first, context.location.rank) ? peers.subspan(first.size()) : first;
    }
    communicator = {ref, definition->group, peers, definition->uses_world_ranks,
                    group.members.size() < 2};
  }
  return communicators_[ref] = communicator;
}

model::Envelope MpiTracker::make_collective_envelope(EventContext& context,
                                                     OTF2_CollectiveOp operation,
                                                     Ref communicator_ref, u32 root, u64 sent_bytes,
                                                     u64 received_bytes) {
  const Communicator& communicator = get_communicator(context, communicator_ref);
  if (communicator.group == base::none<model::GroupId>)
    context.import_state.notes.add_anomaly(model::TraceAnomaly::undefined_reference);
  if (communicator.group == base::none<model::GroupId> || communicator.is_single_rank) return {};
  const bool completes_creation =
      operation == OTF2_COLLECTIVE_OP_CREATE_HANDLE &&
      (context.get_role() == model::Role::mpi_wait || context.get_role() == model::Role::mpi_test);
  if (context.get_role() == model::Role::mpi_creation || completes_creation)
    return {model::LinkKind::creation, true, true, false, communicator.group};
  const u32 peer = root == OTF2_COLLECTIVE_ROOT_SELF ? context.location.rank
                                                     : to_world_rank(context, communicator, root);
  const bool is_root = peer == context.location.rank;
  model::Envelope envelope{model::LinkKind::all_to_all, sent_bytes > 0, received_bytes > 0, true,
                           communicator.group};
  envelope.bytes = sent_bytes;
  const auto make_rooted_envelope = [&](model::LinkKind kind, bool is_signaller, bool is_waiter) {
    return model::Envelope{kind, is_signaller, is_waiter, true, communicator.group, peer,
                           0,    sent_bytes};
  };
  switch (operation) {
    case OTF2_COLLECTIVE_OP_BARRIER:
      return {model::LinkKind::barrier, true, true, true, communicator.group};
    case OTF2_COLLECTIVE_OP_BCAST:
    case OTF2_COLLECTIVE_OP_SCATTER:
    case OTF2_COLLECTIVE_OP_SCATTERV:
      return make_rooted_envelope(model::LinkKind::one_to_all, is_root,
                                  !is_root && received_bytes > 0);
    case OTF2_COLLECTIVE_OP_REDUCE:
    case OTF2_COLLECTIVE_OP_GATHER:
    case OTF2_COLLECTIVE_OP_GATHERV:
      return make_rooted_envelope(model::LinkKind::all_to_one, !is_root && sent_bytes > 0, is_root);
    case OTF2_COLLECTIVE_OP_SCAN:
    case OTF2_COLLECTIVE_OP_EXSCAN:
      return {model::LinkKind::scan, sent_bytes > 0,  true, true,
              communicator.group,    base::none<u32>, 0,    sent_bytes};
    case OTF2_COLLECTIVE_OP_ALLTOALLV:
    case OTF2_COLLECTIVE_OP_ALLTOALLW:
      envelope.is_guaranteed_dependency =
          false;  // a rank may exchange nothing with the last to arrive
      return envelope;
    default:
      break;
  }
  return operation < OTF2_COLLECTIVE_OP_CREATE_HANDLE ? envelope : model::Envelope{};
}

// A wait call without records is taken to complete the oldest open message request, or all of them
// for MPI_Waitall. A later completion record overrides this.
void MpiTracker::infer_completions(EventContext& context) {
  const std::string& name = context.get_region().name;
  const bool completes_all = name.contains("all") || name.contains("ALL");
  for (; next_inference_row_ < context.location.links.size() &&
         (completes_all || !context.call_has_record);
       ++next_inference_row_) {
    model::Link& link = context.location.links[next_inference_row_];
    if (link.attributes.is_blocking_dependency == 0 ||
        !model::is_message(context.location.get_envelope(link).kind))
      continue;
    link.completion_step = context.get_current_step();
    context.location.completions.push_back(next_inference_row_);
    ++inferred_count_;
    context.call_has_record = true;
  }
}

void MpiTracker::end_call(EventContext& context) {
  const model::Role call_role = context.get_role();
  if (call_role == model::Role::mpi_test || call_role == model::Role::mpi_iprobe)
    polls_.end_poll(context);
  if (context.call_has_record) {
    polls_.end_loop();
    return;
  }
  if (call_role == model::Role::mpi_other) context.add_merged_calls();  // a run of MPI_Win_sync
  if (call_role == model::Role::mpi_probe)
    PollTracker::add_poll(context, context.get_current_step());
  if (call_role == model::Role::mpi_wait) infer_completions(context);
  // With MPI_PROC_NULL on both sides it has no records either, and returns at once.
  if (call_role == model::Role::mpi_sendrecv &&
      context.now - context.timeline.get_time(context.get_current_step()) >=
          context.min_idle_duration) {
    context.add_link(context.get_current_step(), context.get_current_step(), unknown_receive);
    ++inferred_count_;
  }
  if (!context.call_has_record &&
      (call_role == model::Role::mpi_wait || call_role == model::Role::mpi_receive ||
       call_role == model::Role::mpi_collective || call_role == model::Role::mpi_fence ||
       call_role == model::Role::mpi_creation || call_role == model::Role::mpi_collective_io)) {
    context.import_state.unexplained_steps.push_back(context.get_current_step());
  }
}

void MpiTracker::add_group_collective(EventContext& context, model::LinkKind kind,
                                      const model::GroupId* group) {
  if (group == nullptr || !context.is_in_library_call || context.call_has_record) return;
  context.call_has_record = true;
  if (context.trace.groups[*group].members.size() > 1)
    context.add_link(context.get_current_step(), context.get_current_step(),
                     {kind, true, true, false, *group});
}

void MpiTracker::synchronize_epoch(EventContext& context, Ref window, Ref group) {
  const model::GroupId* window_group = find_value(context.definitions.windows, window);
  const std::vector<u32>* peers = find_value(context.definitions.rank_groups, group);
  if (window_group == nullptr || peers == nullptr) return;
  for (const u32 peer : *peers) {
    const auto add_epoch_link = [&](model::LinkKind kind, EpochTag tag) {
      const bool is_notice = kind == model::LinkKind::epoch_notice;
      context.add_link(
          is_notice ? context.get_current_step() : base::none<model::Step>,
          is_notice ? base::none<model::Step> : context.get_current_step(),
          {kind, true, true, kind == model::LinkKind::epoch_wait, *window_group, peer, tag});
    };
    if (context.get_role() == model::Role::mpi_win_post) {
      add_epoch_link(model::LinkKind::epoch_notice, post_for_start);
      add_epoch_link(model::LinkKind::epoch_notice, post_for_complete);
    } else if (context.get_role() == model::Role::mpi_win_start) {
      add_epoch_link(model::LinkKind::epoch_access, post_for_start);
    } else if (context.get_role() == model::Role::mpi_win_complete) {
      add_epoch_link(model::LinkKind::epoch_access, post_for_complete);
      add_epoch_link(model::LinkKind::epoch_notice, complete_for_wait);
    } else if (context.get_role() == model::Role::mpi_win_wait) {
      add_epoch_link(model::LinkKind::epoch_wait, complete_for_wait);
    }
  }
}

void MpiTracker::lock_window(EventContext& context, Ref window, u32 target, u32 mode) {
  const model::GroupId* window_group = find_value(context.definitions.windows, window);
  if (window_group == nullptr || !context.is_in_library_call ||
      std::exchange(context.call_has_record, true))
    return;
  const std::vector<u32>& members = context.trace.groups[*window_group].members;
  context.add_link(base::none<model::Step>, context.get_current_step(),
                   {model::LinkKind::window_lock, true, true, false, *window_group,
                    target < members.size() ? members[target] : base::none<u32>, mode});
}

void MpiTracker::end_collective(EventContext& context, OTF2_CollectiveOp operation,
                                Ref communicator_ref, u32 root, u64 sent_bytes,
                                u64 received_bytes) {
  if (is_in_init_or_finalize(context)) return;
  context.call_has_record = true;
  const model::Envelope envelope = make_collective_envelope(context, operation, communicator_ref,
                                                            root, sent_bytes, received_bytes);
  const model::Step step = context.get_current_step();
  if (envelope.kind != model::LinkKind::nothing) context.add_link(step, step, envelope);
  if (!context.is_in_library_call) context.add_step();
}

void MpiTracker::finish_location(EventContext& context) {
  context.import_state.notes.add_anomaly(model::TraceAnomaly::inferred_completion, inferred_count_);
  polls_.drop_unassigned_polls(context);
  if (are_completions_unsorted_) context.location.sort_completions();
}

}  // namespace kappa::trace_reader
