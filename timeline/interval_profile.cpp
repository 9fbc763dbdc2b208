#include <tbb/enumerable_thread_specific.h>

#include <algorithm>
#include <map>

#include "base/parallel.h"
#include "timeline/timeline_window.h"

namespace kappa::timeline {

namespace {

void add_location(const Run& run, model::LocationId location,
                  base::Table<model::RegionId, RegionTime>& times) {
  const model::Timeline& timeline = run.trace.locations[location].timeline;
  const auto add_time = [&](model::Step step, TimeSpan span,
                            model::Ticks RegionTime::* column) -> RegionTime* {
    if (timeline.get_path(step) == model::root_call_path) return nullptr;
    const model::RegionId region = run.trace.paths[timeline.get_path(step)].region;
    RegionTime& time = times[region];
    time.region = region;
    const TimeSpan clipped_span = run.clip_to_focus(span);
    time.*column += clipped_span.end - clipped_span.begin;
    return &time;
  };
  const auto [first, last] = run.get_focused_steps(location);
  for (model::Step step = first; step < last; ++step) {
    const TimeSpan span{timeline.get_time(step), timeline.get_time(step + 1)};
    RegionTime* time = add_time(step, span, &RegionTime::exclusive);
    if (time != nullptr && timeline.is_entry(step)) ++time->visit_count;
  }
  const base::Column<analysis::Wait>& waits = run.waits[location];
  const analysis::Wait* wait = std::ranges::lower_bound(
      waits, first, {}, [](const analysis::Wait& entry) { return model::Step{entry.step}; });
  for (; wait != waits.end() && wait->step < last; ++wait) {
    add_time(wait->step, run.get_wait_span(location, wait - waits.begin()), &RegionTime::lost);
  }
}

}  // namespace

std::vector<RegionTime> compute_interval_profile(const Run& full_run, TimeSpan span) {
  const Run run{full_run.trace, full_run.waits, full_run.critical_path, span};
  using Times = base::Table<model::RegionId, RegionTime>;
  tbb::enumerable_thread_specific<Times> thread_times{
      [&] { return Times(run.trace.regions.size()); }};
  base::for_each_index(run.trace.locations.size(), [&](std::size_t location_index) {
    const auto location = base::to_id<model::LocationId>(location_index);
    if (run.trace.locations[location].kind == model::Location::Kind::cpu) {
      add_location(run, location, thread_times.local());
    }
  });
  std::vector<RegionTime> local_times;
  for (const Times& clipped_span : thread_times) {
    std::ranges::copy_if(clipped_span, std::back_inserter(local_times), [](const RegionTime& time) {
      return time.region != base::none<model::RegionId>;
    });
  }
  std::map<model::RegionId, RegionTime> sums;
  for (const RegionTime& time : run.trace.process_group.gather_records(std::move(local_times))) {
    RegionTime& sum = sums[time.region];
    sum = {time.region, sum.exclusive + time.exclusive, sum.lost + time.lost,
           sum.visit_count + time.visit_count};
  }
  std::vector<RegionTime> profile;
  for (const auto& [region, sum] : sums) {
    if (sum.exclusive > 0) profile.push_back(sum);
  }
  std::ranges::stable_sort(profile, std::greater{}, &RegionTime::exclusive);
  return profile;
}

}  // namespace kappa::timeline
