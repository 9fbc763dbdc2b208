// Synchronisation intervals: for each wait, the span of the partner's timeline that explains it.
#pragma once

#include <deque>

#include "analysis/root-causes/interval_profiler.h"
#include "analysis/root-causes/root_causes.h"
#include "analysis/root-causes/sync_interval_counts.h"

namespace kappa::analysis {

/// Which of a master thread's call paths can cause a worker's idle wait.
enum class IdleFilter : char { all, serial, mpi };

struct SyncInterval {
  model::LocationId partner;
  model::Step step;  // the partner's step that was waited for
  model::Ticks begin;
  model::Ticks end;
  IdleFilter filter;
};

/// The data that the backward sweeps over the two halves of a run share. Two threads may call the
/// methods concurrently.
class SyncIntervalIndex {
 public:
  using u32 = std::uint32_t;

  /// Collective over the analysis processes.
  SyncIntervalIndex(const model::Trace& trace, const Waits& waits);

  /// Returns the interval of the wait at `row` of location `id`. It covers only the wait; the
  /// caller extends `begin` to the last synchronisation.
  SyncInterval get_interval(model::LocationId id, u32 row) const {
    const model::Location& location = trace_.locations[id];
    const Wait& wait = waits_[id][row];
    const model::LocationId partner = location.links[wait.link_row].partner;
    if (wait.kind == WaitKind::omp_idle) {
      return {partner, wait.partner_step, location.timeline.get_time(wait.step),
              location.timeline.get_time(wait.step + 1),
              (wait.marks & master_in_mpi) != 0 ? IdleFilter::mpi : IdleFilter::serial};
    }
    const model::Ticks begin = get_wait_begin(location, waits_[id], row);
    return {partner, wait.partner_step, begin, begin + wait.get_length(), IdleFilter::all};
  }

  TimelinePosition get_position(model::LocationId id, model::Step step) const {
    return {step, waits_.count_waits_before(id, step)};
  }

  /// Returns how many of the partner's waits have ended by the end of `interval`.
  u32 count_finished_waits(const SyncInterval& interval) const {
    const base::Column<Wait>& waits = waits_[interval.partner];
    const u32 count = waits_.count_waits_before(interval.partner, interval.step);
    const model::Location& partner = trace_.locations[interval.partner];
    if (count == 0 || partner.timeline.get_time(interval.step) <= interval.end) return count;
    return base::find_partition_point(count, count, [&](std::size_t row) {
      return get_wait_begin(partner, waits, row) + waits[row].get_length() <= interval.end;
    });
  }

  bool passes_filter(model::CallPathId path, IdleFilter filter) const {
    return (filters_[path] >> base::to_index(filter) & 1) != 0;
  }
  IntervalProfiler& get_profiler(model::LocationId id) { return profilers_[base::to_index(id)]; }

  /// For the earlier and the later half: for each wait, the number of that half's intervals in
  /// which it is the partner's last wait. A sweep processes a wait once its count is 0.
  std::array<SyncIntervalCounts, 2> counts;

 private:
  model::Ticks find_split_time() const;
  void count_intervals(model::Ticks split_time);

  const model::Trace& trace_;
  const Waits& waits_;
  base::Table<model::CallPathId, std::uint8_t> filters_;  // a bit for each IdleFilter that passes
  std::deque<IntervalProfiler> profilers_;
};

}  // namespace kappa::analysis
