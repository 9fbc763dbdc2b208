// For every paradigm, wait = clamp(signal time - enter time, 0, leave time - enter time).
#include "analysis/wait-states/measure_waits.h"

#include <atomic>

#include "analysis/link_order.h"
#include "analysis/scratch_array.h"
#include "model/reserved_tags.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;

WaitKind get_non_message_wait_kind(const model::Trace& trace, const model::Location& location,
                                   const model::Link& link) {
  const model::LinkKind kind = location.get_envelope(link).kind;
  if (kind >= model::LinkKind::scan && kind <= model::LinkKind::all_to_one && link.is_deferred()) {
    return WaitKind::wait_at_nonblocking_collective;
  }
  const auto get_role = [&] {
    return trace.get_region(location.timeline.get_path(link.completion_step)).role;
  };
  switch (kind) {
    case model::LinkKind::epoch_access:
      return WaitKind::rma_late_post;
    case model::LinkKind::epoch_wait:
      return WaitKind::rma_early_wait;
    case model::LinkKind::window_lock:
      return WaitKind::rma_lock;
    case model::LinkKind::task_start:
    case model::LinkKind::task_wait:
      return WaitKind::omp_taskwait;
    case model::LinkKind::thread_join:
      return WaitKind::thread_join;
    case model::LinkKind::idle_to_end:
    case model::LinkKind::fork:
      return WaitKind::omp_idle;
    case model::LinkKind::scan:
      return WaitKind::early_scan;
    case model::LinkKind::barrier:
      return WaitKind::wait_at_barrier;
    case model::LinkKind::all_to_all:
      return WaitKind::wait_at_nxn;
    case model::LinkKind::one_to_all:
      return WaitKind::late_broadcast;
    case model::LinkKind::all_to_one:
      return WaitKind::early_reduce;
    case model::LinkKind::finalize:
      return WaitKind::wait_at_finalize;
    case model::LinkKind::creation:
      return WaitKind::wait_at_creation;
    case model::LinkKind::collective_io:
      return WaitKind::collective_io_wait;
    case model::LinkKind::fence:
      return WaitKind::rma_fence;
    case model::LinkKind::team_barrier:
      return get_role() == model::Role::omp_implicit_barrier ? WaitKind::omp_implicit_barrier
                                                             : WaitKind::omp_explicit_barrier;
    default:
      return get_role() == model::Role::omp_critical  ? WaitKind::omp_critical
             : get_role() == model::Role::omp_ordered ? WaitKind::omp_ordered
             : get_role() == model::Role::omp_lock    ? WaitKind::omp_lock
                                                      : WaitKind::thread_lock;
  }
}

inline WaitKind get_wait_kind(const model::Trace& trace, const model::Location& location,
                              const model::Link& link) {
  const model::LinkKind kind = location.get_envelope(link).kind;
  if (!model::is_message(kind)) return get_non_message_wait_kind(trace, location, link);
  if (model::is_neighborhood_tag(location.get_envelope(link).tag)) {
    return link.is_deferred() ? WaitKind::wait_at_nonblocking_collective : WaitKind::wait_at_nxn;
  }
  return kind == model::LinkKind::receive ? WaitKind::late_sender : WaitKind::late_receiver;
}

/// Returns whether a collective of `kind` counts as a synchronisation for a member that leaves it
/// after the last has entered, although the standard does not require that (`MPI_Alltoallv`, a
/// member that sends no bytes).
constexpr bool may_synchronise(model::LinkKind kind) {
  return kind == model::LinkKind::all_to_all || kind == model::LinkKind::creation ||
         kind == model::LinkKind::collective_io || kind == model::LinkKind::fence;
}

/// The last step in which one location synchronised with each location or group, or 0. Its cost is
/// proportional to the ids that were recorded, not to `id_count`.
template <class Id>
class LastSyncSteps {
 public:
  explicit LastSyncSteps(std::size_t id_count) : storage_{id_count}, steps_{storage_.data()} {}
  LastSyncSteps(const LastSyncSteps&) = delete;
  ~LastSyncSteps() {
    for (const Id id : synchronised_) steps_[base::to_index(id)] = 0;
  }

  model::Step operator[](Id id) const { return steps_[base::to_index(id)]; }
  void record_sync(Id id, model::Step step) {
    if (step <= steps_[base::to_index(id)]) return;
    if (std::exchange(steps_[base::to_index(id)], step) == 0) synchronised_.push_back(id);
  }

 private:
  ScratchArray<model::Step> storage_;
  model::Step* steps_;
  std::vector<Id> synchronised_;
};

class WaitMeasurer {
 public:
  WaitMeasurer(model::Trace& trace, const PartnerIndex& partners, model::LocationId id)
      : trace_{trace},
        partners_{partners},
        id_{id},
        location_{trace.locations[id]},
        timeline_{location_.timeline},
        partner_sync_steps_{trace.locations.size()},
        group_sync_steps_{trace.groups.size()} {}

  WaitBuffer measure_location() {
    if (location_.links.empty()) return {};
    for (model::Step step = 0; step < location_.links[0].get_first_step(); ++step) {
      if (trace_.get_region(timeline_.get_path(step)).role == model::Role::mpi_init)
        global_sync_step_ = step + 1;
    }
    LinkCursor cursor{location_};
    for (model::Step step = 0; (step = cursor.get_next_step()) != base::none<model::Step>;) {
      add_pending_waits(step);
      cursor.pop_links(step, [&](u32 row) { process_link(step, row); });
      add_step_waits(step);
    }
    return std::move(buffer_);
  }

  std::uint64_t violations = 0;

 private:
  struct LateSignal {
    WaitKind kind;
    u32 row;
    PartnerSignal signal;
  };
  /// A team barrier in which the thread runs tasks. `remaining_time` is the part of its waiting
  /// that is not yet assigned to a step.
  struct OpenBarrier {
    LateSignal late_signal;
    model::Step next_step = 0;
    model::Ticks remaining_time = 0;
  };

  void process_link(model::Step step, u32 row) {
    model::Link& link = location_.links[row];
    const model::Envelope& envelope = location_.get_envelope(link);
    if (link.completion_step != step && link.completion_step != base::none<model::Step> &&
        envelope.kind != model::LinkKind::team_barrier)
      return;
    partners_.prefetch_partners(location_, row);
    const PartnerSignal signal = partners_.get_signal(id_, row);
    if (signal.location == base::none<model::LocationId>)
      return link.set_dependency_flags(false, link.attributes.is_awaited);
    link.set_dependency_flags(false, signal.is_partner_dependent);
    if (signal.has_partner_waited)
      synchronised_.push_back({signal.location, link.get_first_step()});
    if (link.completion_step == base::none<model::Step> || !envelope.is_waiter) return;
    if (model::is_collective(envelope.kind)) link.partner = signal.location;
    if (envelope.kind == model::LinkKind::team_barrier && link.is_deferred() &&
        step == link.post_step) {
      return open_barrier({get_wait_kind(trace_, location_, link), row, signal});
    }
    link.set_dependency_flags(is_blocking_dependency(trace_, location_, link, signal.time),
                              signal.is_partner_dependent);
    if (model::is_collective(envelope.kind)) {
      if (link.attributes.is_blocking_dependency == 0)
        std::atomic_ref{
            trace_.collective_instances[link.get_awaited_collective_index()].local_waiter_count}
            .fetch_sub(1, std::memory_order_relaxed);
      if (model::is_synchronizing_collective(envelope) || envelope.kind == model::LinkKind::fork ||
          (link.attributes.is_blocking_dependency != 0 && may_synchronise(envelope.kind))) {
        synchronised_group_ = envelope.group;
      }
    }
    if (envelope.kind == model::LinkKind::receive) mark_wrong_order(signal.time);
    if (signal.time <= timeline_.get_time(step) || envelope.kind == model::LinkKind::thread_start ||
        (envelope.kind == model::LinkKind::team_barrier && link.is_deferred())) {
      return;
    }
    const model::Ticks leave = timeline_.get_time(step + 1);
    if (envelope.is_guaranteed_dependency && signal.time > leave) ++violations;
    const bool is_required = envelope.is_guaranteed_dependency ||
                             envelope.kind == model::LinkKind::finalize ||
                             envelope.kind == model::LinkKind::lock ||
                             signal.time < leave + (envelope.kind == model::LinkKind::send ? 0 : 1);
    if (is_required) add_late_signal({get_wait_kind(trace_, location_, link), row, signal});
  }

  void add_late_signal(const LateSignal& late_signal) {
    const auto same_kind = std::ranges::find(late_signals_, late_signal.kind, &LateSignal::kind);
    if (same_kind == late_signals_.end()) {
      late_signals_.insert(
          std::ranges::upper_bound(late_signals_, late_signal.kind, {}, &LateSignal::kind),
          late_signal);
    } else if (late_signal.signal.time > same_kind->signal.time) {
      *same_kind = late_signal;
    }
  }

  /// Adds the waits of `step`. A call waits for the union of its dependencies, and time in which
  /// several are outstanding goes to the lowest `WaitKind`.
  void add_step_waits(model::Step step) {
    for (const LateSignal& late_signal : late_signals_) {
      if (late_signal.kind == WaitKind::omp_idle) {
        add_idle_waits(step, late_signal);
        continue;
      }
      const model::Ticks length =
          std::min(late_signal.signal.time, timeline_.get_time(step + 1)) - get_wait_end(step);
      if (length <= 0) continue;
      const bool is_starved = location_.get_envelope(location_.links[late_signal.row]).kind ==
                              model::LinkKind::task_start;
      add_wait(step, late_signal, length, is_starved ? waits_for_task_creation : 0);
      if (late_signal.kind == WaitKind::late_sender)
        unmarked_late_senders_.push_back(waits_.size() - 1);
      synchronised_.push_back({late_signal.signal.location, step});
    }
    late_signals_.clear();
    for (const auto& [partner, sync_step] : synchronised_)
      partner_sync_steps_.record_sync(partner, sync_step);
    synchronised_.clear();
    if (synchronised_group_ == base::none<model::GroupId>) return;
    const model::Group& group = trace_.groups[synchronised_group_];
    const bool has_all_ranks =
        group.kind != model::Group::Kind::team && group.members.size() == trace_.ranks.size();
    if (has_all_ranks) global_sync_step_ = step;
    group_sync_steps_.record_sync(synchronised_group_, step);
    synchronised_group_ = base::none<model::GroupId>;
  }

  model::Ticks get_wait_end(model::Step step) const {
    if (waits_.empty() || waits_.back().step != step) return timeline_.get_time(step);
    return get_wait_begin(location_, waits_, waits_.size() - 1) + waits_.back().get_length();
  }

  /// Returns the step at which the wait's synchronisation interval begins. For a lock, task or fork
  /// that is `step` itself, since the cause is what the partner does during the wait.
  model::Step find_last_sync_step(model::Step step, const LateSignal& late_signal) const {
    const model::Envelope& envelope = location_.get_envelope(location_.links[late_signal.row]);
    if (late_signal.kind == WaitKind::omp_idle ||
        (model::is_one_way_dependency(envelope.kind) && envelope.kind != model::LinkKind::scan))
      return step;
    const model::Step group_sync_step =
        envelope.group != base::none<model::GroupId> ? group_sync_steps_[envelope.group] : 0;
    return std::min(std::max({global_sync_step_, partner_sync_steps_[late_signal.signal.location],
                              group_sync_step}),
                    step);
  }

  void add_wait(model::Step step, const LateSignal& late_signal, model::Ticks length,
                unsigned marks) {
    buffer_.add_wait(step, late_signal.row, late_signal.signal.step,
                     find_last_sync_step(step, late_signal), length, late_signal.kind, marks);
  }

  // Marks the earlier late-sender waits whose message was sent after `send_time`. Those waits are
  // in time order, so the search stops at the first older one.
  void mark_wrong_order(model::Ticks send_time) {
    for (; !unmarked_late_senders_.empty(); unmarked_late_senders_.pop_back()) {
      Wait& wait = waits_[unmarked_late_senders_.back()];
      if (timeline_.get_time(wait.step) + wait.get_length() <= send_time) return;
      wait.marks |= older_message_pending;
    }
  }

  /// Adds a worker's idle time as two waits: while its master is outside MPI, and while it is
  /// inside.
  void add_idle_waits(model::Step step, const LateSignal& late_signal) {
    const model::Timeline& master = trace_.locations[late_signal.signal.location].timeline;
    const model::Ticks begin = timeline_.get_time(step);
    const model::Ticks end = std::min(late_signal.signal.time, timeline_.get_time(step + 1));
    model::Ticks serial_time = 0;
    model::Ticks mpi_time = 0;
    for (model::Step master_step = late_signal.signal.step;
         master_step > 0 && master.get_time(master_step) > begin; --master_step) {
      const model::Ticks length = std::min(master.get_time(master_step), end) -
                                  std::max(master.get_time(master_step - 1), begin);
      const model::Role role = trace_.get_region(master.get_path(master_step - 1)).role;
      if (length <= 0 || !causes_worker_idling(role)) continue;
      (model::is_mpi(role) ? mpi_time : serial_time) += length;
    }
    if (serial_time > 0) add_wait(step, late_signal, serial_time, 0);
    if (mpi_time > 0) add_wait(step, late_signal, mpi_time, master_in_mpi);
  }

  /// The wait is the time from this thread's entry to the last entry, minus the time in tasks.
  void open_barrier(const LateSignal& late_signal) {
    const model::Link& link = location_.links[late_signal.row];
    barrier_ = {late_signal, link.post_step,
                late_signal.signal.time - timeline_.get_time(link.post_step)};
    for (model::Step step = link.post_step;
         step < link.completion_step && barrier_.remaining_time > 0; ++step) {
      if (timeline_.get_path(step) != timeline_.get_path(link.post_step))
        barrier_.remaining_time -= timeline_.get_duration(step);
    }
    add_pending_waits(link.post_step);
  }

  /// Adds the waits in steps without a link: those of an open barrier up to and including `step`,
  /// and those of polls before `step`.
  void add_pending_waits(model::Step step) {
    for (; barrier_.remaining_time > 0 && barrier_.next_step <= step; ++barrier_.next_step) {
      const model::Link& link = location_.links[barrier_.late_signal.row];
      const model::Ticks length =
          std::min(barrier_.remaining_time, timeline_.get_duration(barrier_.next_step));
      const bool is_last_step = barrier_.next_step == link.completion_step;
      if (timeline_.get_path(barrier_.next_step) == timeline_.get_path(link.post_step) &&
          length > 0) {
        add_wait(barrier_.next_step, barrier_.late_signal, length,
                 is_last_step ? 0 : waits_for_task_creation);
        barrier_.remaining_time -= length;
      }
      if (is_last_step) barrier_.remaining_time = 0;
    }
    for (; next_poll_ < location_.polls.size() && location_.polls[next_poll_].step < step;
         ++next_poll_) {
      const auto [poll_step, row] = location_.polls[next_poll_];
      const model::Link& link = location_.links[row];
      const model::Envelope& envelope = location_.get_envelope(link);
      const PartnerSignal signal = partners_.get_signal(id_, row);
      if (poll_step >= link.completion_step || signal.location == base::none<model::LocationId> ||
          !envelope.is_waiter || signal.time < timeline_.get_time(poll_step + 1) ||
          timeline_.get_duration(poll_step) == 0 ||
          (!waits_.empty() && waits_.back().step >= poll_step) ||
          (!envelope.is_guaranteed_dependency &&
           signal.time >= timeline_.get_time(link.completion_step + 1))) {
        continue;
      }
      add_wait(poll_step, {get_wait_kind(trace_, location_, link), row, signal},
               timeline_.get_duration(poll_step), 0);
    }
  }

  model::Trace& trace_;
  const PartnerIndex& partners_;
  model::LocationId id_;
  model::Location& location_;
  const model::Timeline& timeline_;
  WaitBuffer buffer_;
  base::Column<Wait>& waits_ = buffer_.rows;

  std::vector<LateSignal> late_signals_;  // the current step's latest of each kind
  std::vector<std::pair<model::LocationId, model::Step>> synchronised_;
  model::GroupId synchronised_group_ = base::none<model::GroupId>;
  OpenBarrier barrier_{};
  std::size_t next_poll_ = 0;
  base::Column<u32> unmarked_late_senders_;  // rows without older_message_pending

  model::Step global_sync_step_ = 0;
  LastSyncSteps<model::LocationId> partner_sync_steps_;
  LastSyncSteps<model::GroupId> group_sync_steps_;
};

}  // namespace

WaitBuffer measure_waits(model::Trace& trace, const PartnerIndex& partners, model::LocationId id,
                         std::uint64_t& violations) {
  WaitMeasurer measurer{trace, partners, id};
  WaitBuffer waits = measurer.measure_location();
  violations = measurer.violations;
  return waits;
}

}  // namespace kappa::analysis
