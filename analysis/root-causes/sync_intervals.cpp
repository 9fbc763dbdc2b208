#include "analysis/root-causes/sync_intervals.h"

#include "analysis/remote_lookup.h"
#include "base/parallel.h"

namespace kappa::analysis {

SyncIntervalIndex::SyncIntervalIndex(const model::Trace& trace, const Waits& waits)
    : trace_{trace}, waits_{waits} {
  for (std::size_t number = 0; number < trace.paths.size(); ++number) {
    const model::Role role = trace.get_region(base::to_id<model::CallPathId>(number)).role;
    const IdleFilter path_filter = !causes_worker_idling(role) ? IdleFilter::all
                                   : model::is_mpi(role)       ? IdleFilter::mpi
                                                               : IdleFilter::serial;
    filters_.push_back(1U << base::to_index(path_filter) | 1U << base::to_index(IdleFilter::all));
  }
  const model::Ticks split_time = find_split_time();
  std::array<std::vector<WaitRange>, 2> ranges;
  for (std::size_t number = 0; number < trace.locations.size(); ++number) {
    const auto id = base::to_id<model::LocationId>(number);
    profilers_.emplace_back(trace.locations[id], waits[id]);
    const auto size = static_cast<u32>(waits[id].size());
    const auto early_count = static_cast<u32>(base::find_partition_point(
        size, size / 2, [&](u32 row) { return get_interval(id, row).end < split_time; }));
    ranges[0].push_back({id, 0, early_count});
    ranges[1].push_back({id, early_count, size});
  }
  counts = {SyncIntervalCounts{std::move(ranges[0])}, SyncIntervalCounts{std::move(ranges[1])}};
  count_intervals(split_time);
}

/// Returns the end of the median wait of the location with the most waits.
model::Ticks SyncIntervalIndex::find_split_time() const {
  struct Candidate {
    std::size_t wait_count = 0;
    model::Ticks split_time = 0;
  } best;
  const auto select_larger = [](Candidate lhs, Candidate rhs) {
    return rhs.wait_count > lhs.wait_count ? rhs : lhs;
  };
  for (std::size_t number = 0; number < waits_.size(); ++number) {
    const std::size_t size = waits_[base::to_id<model::LocationId>(number)].size();
    if (size != 0)
      best = select_larger(
          best, {size, get_interval(base::to_id<model::LocationId>(number), size / 2).end});
  }
  return trace_.process_group.reduce_value(best, select_larger).split_time;
}

void SyncIntervalIndex::count_intervals(model::Ticks split_time) {
  const auto count_interval = [&](SyncIntervalCounts& half, const SyncInterval& interval) {
    const u32 finished_count = count_finished_waits(interval);
    const WaitRange& range = half.get_ranges()[base::to_index(interval.partner)];
    if (finished_count > range.row && finished_count <= range.end)
      half.increment_count(interval.partner, finished_count - 1);
  };
  const auto answer_query = [&](model::LocationId, const SyncInterval& interval) {
    count_interval(counts[interval.end < split_time ? 0 : 1], interval);
    return char{};
  };
  const auto make_query = [&](model::LocationId id, u32 row) {
    const SyncInterval interval = get_interval(id, row);
    return std::optional{AddressedQuery<SyncInterval>{interval.partner, interval}};
  };
  query_remote<char>(
      trace_, [&](model::LocationId id) { return waits_[id].size(); }, make_query, answer_query);
  // Each thread counts one half, so no counter is shared.
  base::for_each_index(2, [&](std::size_t half) {
    for_each_wait_by_time_slice(trace_, waits_, counts[half].get_ranges(),
                                [&](model::LocationId id, u32 row) {
                                  if (const SyncInterval interval = get_interval(id, row);
                                      trace_.is_local(interval.partner))
                                    count_interval(counts[half], interval);
                                });
  });
}

}  // namespace kappa::analysis
