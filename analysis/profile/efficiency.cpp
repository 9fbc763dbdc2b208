#include "analysis/profile/efficiency.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace kappa::analysis {

Efficiencies::Efficiencies(const model::Trace& trace, const Profile& profile, const Focus& focus)
    : trace_{trace}, useful_times_(trace.locations.size()), non_mpi_times_(trace.ranks.size()) {
  base::Table<model::LocationId, model::Ticks> recorded_times(trace.locations.size());
  bool is_paused = false;
  for (const ProfileRow& row : profile.rows) {
    const model::Role role = trace.get_region(row.path).role;
    const model::Location& location = trace.locations[row.location];
    is_paused |= role == model::Role::unrecorded;
    if (role == model::Role::unrecorded) continue;
    recorded_times[row.location] += row.working_time;
    if (model::is_useful(role)) useful_times_[row.location] += row.working_time;
    if (location.thread == 0 && !model::is_mpi(role))
      non_mpi_times_[location.rank] += row.working_time;
  }
  TimeSpan run_span{std::numeric_limits<model::Ticks>::max(),
                    std::numeric_limits<model::Ticks>::min()};
  for (const TimeSpan& span : profile.working_spans) {
    if (span.get_length() > 0)
      run_span = {std::min(run_span.begin, span.begin), std::max(run_span.end, span.end)};
  }
  const bool is_discontinuous =
      is_paused || run_span.begin > run_span.end || std::ranges::contains(focus.paths, 0);
  run_time_ = is_discontinuous ? std::ranges::max(recorded_times) : run_span.get_length();
}

model::Ticks Efficiencies::get_total_useful_time() const {
  return std::reduce(useful_times_.begin(), useful_times_.end());
}
model::Ticks Efficiencies::get_max_useful_time() const { return std::ranges::max(useful_times_); }

EfficiencyFactors Efficiencies::compute_factors(const std::vector<model::Ticks>& times) const {
  if (times.empty() || run_time_ == 0) return {};
  const auto max_time = static_cast<double>(std::ranges::max(times));
  const double mean =
      std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
  const auto run_time = static_cast<double>(run_time_);
  return {mean / run_time, max_time > 0 ? mean / max_time : 1, max_time / run_time};
}

EfficiencyFactors Efficiencies::compute_for_ranks(std::span<const std::uint32_t> ranks) const {
  std::vector<model::Ticks> times;
  for (const std::uint32_t rank : ranks) {
    for (std::uint32_t thread = 0; thread < trace_.ranks[rank].location_count; ++thread) {
      const auto id = base::to_id<model::LocationId>(
          base::to_index(trace_.ranks[rank].first_location) + thread);
      const model::Location& location = trace_.locations[id];
      if (location.kind == model::Location::Kind::cpu && location.event_count != 0)
        times.push_back(useful_times_[id]);
    }
  }
  return compute_factors(times);
}

std::optional<EfficiencyFactors> Efficiencies::compute_for_mpi() const {
  const bool is_threaded =
      std::ranges::any_of(trace_.locations, [](const model::Location& location) {
        return location.thread != 0 && location.kind == model::Location::Kind::cpu;
      });
  if (!is_threaded || trace_.ranks.size() < 2) return {};
  return compute_factors(non_mpi_times_);
}

}  // namespace kappa::analysis
