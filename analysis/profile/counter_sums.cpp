#include "analysis/profile/counter_sums.h"

namespace kappa::analysis {
namespace {

absl::flat_hash_map<model::CallPathId, double> sum_increments_by_path(
    const model::Timeline& timeline, const base::Column<model::CounterReading>& readings,
    const Focus& focus, model::LocationId id) {
  absl::flat_hash_map<model::CallPathId, double> sums;
  model::Step first_step = 0;
  for (std::size_t row = 1; row < readings.size(); ++row) {
    const TimeSpan interval{readings[row - 1].time, readings[row].time};
    const double increment = readings[row].value - readings[row - 1].value;
    if (!(increment > 0)) continue;  // unchanged, reset or NaN
    first_step = timeline.find_step(interval.begin, first_step);
    if (interval.get_length() <= 0) {
      if (focus.contains(id, timeline.get_path(first_step), interval.begin))
        sums[timeline.get_path(first_step)] += increment;
      continue;
    }
    for (model::Step step = first_step;
         step + 1 < timeline.size() && timeline.get_time(step) < interval.end; ++step) {
      const model::Ticks counted_time = focus.get_counted_time(
          id, timeline.get_path(step), std::max(interval.begin, timeline.get_time(step)),
          std::min(interval.end, timeline.get_time(step + 1)));
      if (counted_time == 0) continue;
      sums[timeline.get_path(step)] += increment * (static_cast<double>(counted_time) /
                                                    static_cast<double>(interval.get_length()));
    }
  }
  return sums;
}

}  // namespace

std::vector<CounterSum> sum_counters(const model::Trace& trace, const Focus& focus) {
  base::Table<model::LocationId, std::vector<CounterSum>> parts(trace.locations.size());
  model::for_each_location(trace, [&](model::LocationId id) {
    const model::Location& location = trace.locations[id];
    if (location.timeline.empty()) return;
    for (const auto& [counter, readings] : location.counters) {
      if (!trace.counters[counter].is_accumulating) continue;
      for (const auto& [path, value] :
           sum_increments_by_path(location.timeline, readings, focus, id)) {
        parts[id].push_back({path, id, counter, value});
      }
    }
  });
  std::vector<CounterSum> sums = trace.process_group.gather_parts(parts);
  std::ranges::sort(sums, {}, [](const CounterSum& sum) {
    return std::tuple{sum.path, sum.location, sum.counter};
  });
  return sums;
}

}  // namespace kappa::analysis
