#pragma once

#include <array>
#include <bit>
#include <bitset>
#include <string_view>

#include "model/trace.h"

namespace kappa::analysis {

enum class WaitKind : std::uint8_t {
  late_sender,
  late_receiver,
  wait_at_barrier,
  wait_at_nxn,
  early_reduce,
  early_scan,
  late_broadcast,
  wait_at_finalize,
  wait_at_nonblocking_collective,
  wait_at_creation,
  collective_io_wait,
  rma_fence,
  rma_late_post,
  rma_early_wait,
  rma_lock,
  omp_implicit_barrier,
  omp_explicit_barrier,
  omp_critical,
  omp_lock,
  omp_taskwait,
  omp_idle,
  thread_join,
  thread_lock,
  omp_ordered,
};

/// The names in rule files and reports, indexed by `WaitKind`.
inline constexpr std::array<std::string_view, 24> wait_kind_names{"late-sender",
                                                                  "late-receiver",
                                                                  "wait-at-barrier",
                                                                  "wait-at-nxn",
                                                                  "early-reduce",
                                                                  "early-scan",
                                                                  "late-broadcast",
                                                                  "wait-at-finalize",
                                                                  "wait-at-nonblocking-collective",
                                                                  "wait-at-creation",
                                                                  "collective-io-wait",
                                                                  "rma-fence",
                                                                  "rma-late-post",
                                                                  "rma-early-wait",
                                                                  "rma-lock",
                                                                  "omp-implicit-barrier",
                                                                  "omp-explicit-barrier",
                                                                  "omp-critical",
                                                                  "omp-lock",
                                                                  "omp-taskwait",
                                                                  "omp-idle",
                                                                  "thread-join",
                                                                  "thread-lock",
                                                                  "omp-ordered"};

using WaitKinds = std::bitset<wait_kind_names.size()>;

constexpr std::string_view get_wait_kind_name(WaitKind kind) {
  return wait_kind_names[base::to_index(kind)];
}

enum WaitMark : std::uint8_t {
  older_message_pending = 1,    // a later call receives a message that was sent earlier
  master_in_mpi = 2,            // of omp-idle: the part in which the master communicates
  waits_for_task_creation = 4,  // the thread ran a task next
  partner_waiting = 8,          // the partner waited for a third location most of that time
  partner_serving = 16,         // the partner first sent to another location
};

/// Waiting time within one step. The partner is `links[link_row].partner`. The wait begins with its
/// step, or at the end of the step's previous wait.
struct [[gnu::packed, gnu::aligned(4)]] Wait {
  static constexpr int mantissa_bits = 40;
  static constexpr model::Step max_sync_distance = 4095;

  /// Exact up to 2^40 ticks, which are six minutes at 3 GHz. A longer wait loses its lowest bits.
  model::Ticks get_length() const {
    return static_cast<model::Ticks>(std::uint64_t{mantissa} << exponent);
  }

  model::Step step;
  std::uint32_t link_row;
  model::Step partner_step;  // the step that was waited for, on the partner
  std::uint64_t mantissa : mantissa_bits;
  std::uint64_t exponent : 4;
  std::uint64_t sync_distance : 12;  // see Waits::get_sync_step
  WaitKind kind : 5;
  std::uint64_t marks : 3;  // WaitMark bits; the partner_* ones are in PartnerCall
};
static_assert(sizeof(Wait) == 20);

/// One location's waits, before `Waits::set_waits` indexes them.
struct WaitBuffer {
  /// The synchronisation step of a wait whose distance to it does not fit in `Wait::sync_distance`.
  struct DistantSync {
    std::uint32_t row;
    model::Step sync_step;
  };
  /// Appends a wait in `step`, which must not precede that of the previous wait. `link` is the row
  /// of its link, and `sync_step` the step of the last synchronisation with the partner.
  void add_wait(model::Step step, std::uint32_t link, model::Step partner_step,
                model::Step sync_step, model::Ticks length, WaitKind kind, std::uint8_t marks = 0) {
    const model::Step distance = std::min(step - sync_step, Wait::max_sync_distance);
    if (distance == Wait::max_sync_distance)
      distant_syncs.push_back({static_cast<std::uint32_t>(rows.size()), sync_step});
    const auto ticks = static_cast<std::uint64_t>(length);
    const std::uint64_t exponent = std::bit_width(ticks >> Wait::mantissa_bits);
    rows.push_back(
        Wait{step, link, partner_step, ticks >> exponent, exponent, distance, kind, marks});
  }
  base::Column<Wait> rows;
  base::Column<DistantSync> distant_syncs;
};

/// Returns whether idle workers lose time while their master thread is in a region of `role`.
constexpr bool causes_worker_idling(model::Role role) {
  return role != model::Role::mpi_init && role != model::Role::mpi_finalize &&
         role != model::Role::unrecorded;
}

/// Returns the begin time of `waits[row]`, where `waits` are those of `location`.
inline model::Ticks get_wait_begin(const model::Location& location, const base::Column<Wait>& waits,
                                   std::size_t row) {
  const model::Step step = waits[row].step;
  model::Ticks begin = location.timeline.get_time(step);
  for (; row > 0 && waits[row - 1].step == step; --row) begin += waits[row - 1].get_length();
  return begin;
}

/// Each location's waits, in step order. Empty for locations that another process owns.
class Waits : public base::Table<model::LocationId, base::Column<Wait>> {
 public:
  explicit Waits(std::size_t location_count)
      : Table(location_count), blocks_(location_count), distant_syncs_(location_count) {}
  Waits() = default;

  /// Stores and indexes the waits of location `id`, which has `step_count` steps. Threads may set
  /// different locations concurrently.
  void set_waits(model::LocationId id, WaitBuffer buffer, model::Step step_count);

  /// Returns the step in which location `id` last synchronised with the partner of its wait at
  /// `row`.
  model::Step get_sync_step(model::LocationId id, std::uint32_t row) const {
    const Wait& wait = (*this)[id][row];
    return wait.sync_distance != Wait::max_sync_distance ? wait.step - wait.sync_distance
                                                         : find_distant_sync_step(id, row);
  }

  /// Returns how many waits of location `id` lie in steps before `step`, in constant time.
  std::uint32_t count_waits_before(model::LocationId id, model::Step step) const {
    const base::Column<Block>& blocks = blocks_[id];
    if (blocks.empty()) return 0;
    const Block block = blocks[step / block_steps];
    std::uint32_t counts = block.counts & ((1U << 2 * (step % block_steps)) - 1);
    const bool is_saturated = (counts & counts >> 1 & 0x55555555) != 0;
    counts = (counts & 0x33333333) + (counts >> 2 & 0x33333333);
    std::uint32_t row =
        block.first_row + (((counts + (counts >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24);
    const base::Column<Wait>& waits = (*this)[id];
    while (is_saturated && row < waits.size() && waits[row].step < step) ++row;
    return row;
  }
  /// Prefetches the index entry that `count_waits_before(id, step)` reads.
  void prefetch_index(model::LocationId id, model::Step step) const {
    blocks_[id].prefetch(step / block_steps, 0);
  }

 private:
  /// The index for `count_waits_before` has one block for each 16 steps: half a byte a step.
  static constexpr model::Step block_steps = 16;
  struct Block {
    std::uint32_t first_row;
    std::uint32_t counts;  // two bits for each step; 3 means three or more
  };
  model::Step find_distant_sync_step(model::LocationId id, std::uint32_t row) const;

  base::Table<model::LocationId, base::Column<Block>> blocks_;
  base::Table<model::LocationId, base::Column<WaitBuffer::DistantSync>> distant_syncs_;
};

/// One value for each wait, indexed like `Waits`.
using PerWaitValues = base::Table<model::LocationId, base::Column<std::uint32_t>>;

/// A segment of the critical path on one location. It contains no waits.
struct CriticalSegment {
  model::LocationId location;
  model::Ticks begin;
  model::Ticks end;
};

}  // namespace kappa::analysis
