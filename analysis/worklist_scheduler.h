// Schedules a pass in which each location advances until it blocks on another.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

#include "model/trace.h"

namespace kappa::analysis {

/// Runs all local locations on one thread, since switching locations costs less than waking a
/// thread. Not thread-safe.
class WorklistScheduler {
 public:
  explicit WorklistScheduler(const model::Trace& trace)
      : trace_{trace},
        is_queued_(trace.locations.size()),
        mask_{std::bit_ceil(trace.locations.size()) - 1},
        queue_(mask_ + 1),
        batches_(trace.process_group.size()) {}

  /// Adds the local location `id` to the worklist, unless it is there already.
  void schedule_location(model::LocationId id) {
    if (std::exchange(is_queued_[id], 1) == 0) queue_[last_++ & mask_] = id;
  }
  void schedule_all_locations() {
    for (std::size_t location_index = 0; location_index < is_queued_.size(); ++location_index) {
      if (trace_.is_local(base::to_id<model::LocationId>(location_index)))
        schedule_location(base::to_id<model::LocationId>(location_index));
    }
  }
  /// Returns the buffer that is sent to `process` when the worklist is next empty.
  base::Bytes& get_send_buffer(unsigned process) { return batches_[process]; }

  /// Calls `advance(id)` for scheduled locations until no process has any left. `receive(bytes)`
  /// must consume one message from the front of a buffer that another process sent. Collective over
  /// the analysis processes.
  template <class Advance, class Receive>
  void run_until_blocked(Advance advance, Receive receive) {
    for (bool is_active = true; is_active;) {
      while (first_ != last_) {
        const model::LocationId id = queue_[first_++ & mask_];
        is_queued_[id] = 0;
        advance(id);
      }
      if (trace_.process_group.is_single_process()) return;
      // A leading byte tells every process that this one sent data, so that all run another round.
      if (!std::ranges::all_of(batches_, &base::Bytes::empty)) {
        for (base::Bytes& batch : batches_) batch.insert(0, 1, '+');
      }
      is_active = false;
      for (const base::Bytes& received_batch : trace_.process_group.exchange_batches(
               std::exchange(batches_, std::vector<base::Bytes>(batches_.size())))) {
        if (received_batch.empty()) continue;
        is_active = true;
        for (std::string_view unread_bytes = std::string_view{received_batch}.substr(1);
             !unread_bytes.empty();)
          receive(unread_bytes);
      }
    }
  }

  /// Equal timestamps can form a dependency cycle that no real run has. Returns the location at
  /// which to break it: the one with the lowest `get_priority(id)`, which is empty for a finished
  /// location. Returns `none` if all have finished. Collective over the analysis processes.
  template <class PriorityGetter>
  model::LocationId select_blocked_location(PriorityGetter get_priority) const {
    using Candidate = std::pair<model::Ticks, model::LocationId>;
    struct Best {
      model::Ticks priority = std::numeric_limits<model::Ticks>::max();
      model::LocationId id = base::none<model::LocationId>;
    } best;
    const auto select_lower = [](Best lhs, Best rhs) {
      return Candidate{rhs.priority, rhs.id} < Candidate{lhs.priority, lhs.id} ? rhs : lhs;
    };
    for (std::size_t location_index = 0; location_index < is_queued_.size(); ++location_index) {
      const auto id = base::to_id<model::LocationId>(location_index);
      if (const std::optional<model::Ticks> location_priority =
              trace_.is_local(id) ? get_priority(id) : std::nullopt)
        best = select_lower(best, {*location_priority, id});
    }
    return trace_.process_group.reduce_value(best, select_lower).id;
  }

 private:
  const model::Trace& trace_;
  base::Table<model::LocationId, std::uint16_t> is_queued_;  // char stores would alias everything
  std::size_t mask_;
  std::vector<model::LocationId> queue_;  // ring buffer
  std::size_t first_ = 0;
  std::size_t last_ = 0;
  std::vector<base::Bytes> batches_;
};

}  // namespace kappa::analysis
