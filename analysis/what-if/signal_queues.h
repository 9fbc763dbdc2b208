// Holds the replay's signals from when they are posted until their waiters consume them.
#pragma once

#include <queue>
#include <vector>

#include "analysis/what-if/lanes.h"
#include "analysis/worklist_scheduler.h"
#include "base/containers/slot_map.h"

namespace kappa::analysis {

/// Not thread-safe. Signals for other processes go to the scheduler's send buffers.
template <std::size_t width>
class SignalQueues {
 public:
  using u32 = std::uint32_t;

  SignalQueues(const model::Trace& trace, WorklistScheduler& scheduler)
      : trace_{trace}, scheduler_{scheduler}, queues_(trace.locations.size()) {}

  /// Posts a signal at `time` for the link at `row` of location `to`.
  void post_signal(model::LocationId to, u32 row, const ReplayTime<width>& time) {
    if (!trace_.is_local(to)) return send_signal(trace_.get_owner(to), {to, row, 0, time});
    const model::Link& link = trace_.locations[to].links[row];
    if (link.attributes.is_blocking_dependency == 0) return;
    LocationQueue& queue = queues_[to];
    // A step depends only on the latest of its signals, so consecutive signals for one step share a
    // slot, and a large MPI_Waitall takes no more memory than an MPI_Wait.
    if (queue.newest.step == link.completion_step) {
      merge_signal(slots_[queue.newest.slot], time);
      ++slots_[queue.newest.slot].waiter_count;
    } else {
      queue.newest = {link.completion_step, allocate_slot()};
      slots_[queue.newest.slot] = {.latest = time, .waiter_count = 1};
      queue.pending.push(queue.newest);
    }
    if (queue.awaited_step == link.completion_step) scheduler_.schedule_location(to);
  }

  /// Records a signaller's arrival at a collective instance, and forwards it to the other processes
  /// unless `is_local`. The instance's time is the mean of the arrivals in the lanes of the bit
  /// mask `averaged_lanes`, and their maximum in the others.
  void add_arrival(u32 collective_index, bool is_local, unsigned averaged_lanes,
                   const ReplayTime<width>& time) {
    for (unsigned process = 0; !is_local && process < trace_.process_group.size(); ++process) {
      if (process != trace_.process_group.get_rank())
        send_signal(process,
                    {base::none<model::LocationId>, collective_index, averaged_lanes, time});
    }
    trace_.collective_instances.prefetch(collective_index);
    const model::Trace::ParticipantCounts participants =
        trace_.collective_instances[collective_index];
    if (participants.local_waiter_count == 0) return;
    u32 slot = collective_slots_.find_row(collective_index);
    if (slot == base::none<u32> || slots_[slot].missing_count == participants.signaller_count) {
      if (slot == base::none<u32>) slot = open_collective(collective_index);
      slots_[slot].latest = time;
      slots_[slot].averaged_lanes = averaged_lanes;
    } else {
      merge_signal(slots_[slot], time);
    }
    Slot& open_slot = slots_[slot];
    if (--open_slot.missing_count != 0) return;
    for (std::size_t lane = 0; open_slot.averaged_lanes >> lane != 0; ++lane) {
      if ((open_slot.averaged_lanes >> lane & 1) != 0)
        open_slot.latest.replayed_times[lane] /= participants.signaller_count;
    }
    for (model::LocationId waiter = open_slot.first_waiter; waiter != base::none<model::LocationId>;
         waiter = queues_[waiter].next_waiter) {
      queues_[waiter].is_queued = false;
      scheduler_.schedule_location(waiter);
    }
  }

  /// Consumes one signal for `step` of location `id`. The result is valid until the next signal is
  /// posted. If there is none yet, returns null, and schedules `id` when one arrives.
  const ReplayTime<width>* pop_signal(model::LocationId id, model::Step step) {
    LocationQueue& queue = queues_[id];
    // Signals for earlier steps belong to cancelled waits.
    while (!queue.pending.empty() && queue.pending.top().step < step) pop_pending(queue);
    const bool has_arrived = !queue.pending.empty() && queue.pending.top().step == step;
    queue.awaited_step = has_arrived ? base::none<model::Step> : step;
    if (!has_arrived) return nullptr;
    Slot& slot = slots_[queue.pending.top().slot];
    if (--slot.waiter_count == 0) pop_pending(queue);
    return &slot.latest;
  }
  /// Like `pop_signal`, for the time of a collective instance once all its signallers have arrived.
  const ReplayTime<width>* pop_collective_time(model::LocationId id, u32 collective_index) {
    u32 slot = collective_slots_.find_row(collective_index);
    if (slot == base::none<u32>) slot = open_collective(collective_index);
    Slot& open_slot = slots_[slot];
    if (open_slot.missing_count != 0) {
      if (!std::exchange(queues_[id].is_queued, true))
        queues_[id].next_waiter = std::exchange(open_slot.first_waiter, id);
      return nullptr;
    }
    if (--open_slot.waiter_count == 0)
      free_slots_.push_back(collective_slots_.extract_row(collective_index));
    return &open_slot.latest;
  }
  /// Removes location `id` from the waiters of a collective instance, to break a dependency cycle.
  void cancel_wait(model::LocationId id, u32 collective_index) {
    if (!std::exchange(queues_[id].is_queued, false)) return;
    model::LocationId* next_pointer =
        &slots_[collective_slots_.find_row(collective_index)].first_waiter;
    while (*next_pointer != id) next_pointer = &queues_[*next_pointer].next_waiter;
    *next_pointer = queues_[id].next_waiter;
  }

  /// Consumes one signal from the front of `batch`, which another process sent.
  void receive_signal(std::string_view& batch) {
    const auto signal = base::unpack_record<RemoteSignal>(batch);
    if (signal.to == base::none<model::LocationId>)
      return add_arrival(signal.row, true, signal.averaged_lanes, signal.time);
    post_signal(signal.to, signal.row, signal.time);
  }

 private:
  struct RemoteSignal {
    model::LocationId to;  // `none` for a collective, whose index is in `row`
    u32 row;
    unsigned averaged_lanes;
    ReplayTime<width> time;
  };
  struct Slot {
    ReplayTime<width> latest;
    u32 missing_count;
    u32 waiter_count;
    unsigned averaged_lanes;
    model::LocationId first_waiter;
  };
  struct PendingSignal {
    model::Step step;
    u32 slot;
    bool operator<(const PendingSignal& other) const { return step > other.step; }
  };
  struct LocationQueue {
    std::priority_queue<PendingSignal> pending;
    PendingSignal newest{base::none<model::Step>, base::none<u32>};
    model::Step awaited_step = base::none<model::Step>;
    model::LocationId next_waiter = base::none<model::LocationId>;
    bool is_queued = false;
  };

  void send_signal(unsigned process, const RemoteSignal& signal) {
    base::pack_record(scheduler_.get_send_buffer(process), signal);
  }

  void pop_pending(LocationQueue& queue) {
    if (queue.pending.top().slot == queue.newest.slot) queue.newest.step = base::none<model::Step>;
    free_slots_.push_back(queue.pending.top().slot);
    queue.pending.pop();
  }
  u32 allocate_slot() {
    if (free_slots_.empty()) {
      slots_.push_back({});
      return static_cast<u32>(slots_.size() - 1);
    }
    const u32 slot = free_slots_.back();
    free_slots_.pop_back();
    return slot;
  }
  u32 open_collective(u32 collective_index) {
    const u32 slot = allocate_slot();
    slots_[slot].missing_count = trace_.collective_instances[collective_index].signaller_count;
    slots_[slot].waiter_count = trace_.collective_instances[collective_index].local_waiter_count;
    slots_[slot].first_waiter = base::none<model::LocationId>;
    collective_slots_.set_row(collective_index, slot);
    return slot;
  }
  static void merge_signal(Slot& slot, const ReplayTime<width>& time) {
    const Lanes<width> previous_times = slot.latest.replayed_times;
    slot.latest.update_max(time);
    for (std::size_t lane = 0; slot.averaged_lanes >> lane != 0; ++lane) {
      if ((slot.averaged_lanes >> lane & 1) != 0)
        slot.latest.replayed_times[lane] = previous_times[lane] + time.replayed_times[lane];
    }
  }

  const model::Trace& trace_;
  WorklistScheduler& scheduler_;
  base::Table<model::LocationId, LocationQueue> queues_;
  base::SlotMap<8> collective_slots_;
  base::Column<Slot> slots_;
  std::vector<u32> free_slots_;
};

}  // namespace kappa::analysis
