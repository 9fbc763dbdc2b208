#include "model/trace.h"

#include <algorithm>
#include <limits>

#include "base/parallel.h"

namespace kappa::model {

void Location::sort_completions() {
  completions.clear();
  for (std::uint32_t row = 0; row < links.size(); ++row) {
    if (links[row].is_deferred()) completions.push_back(row);
  }
  std::ranges::sort(completions, {},
                    [&](std::uint32_t row) { return std::pair{links[row].completion_step, row}; });
}

std::vector<std::string> Trace::get_region_names(CallPathId path) const {
  if (path == root_call_path) return {get_region(root_call_path).name};
  std::vector<std::string> region_names;
  // Whole paths would make the report of a recursion grow with the square of its depth.
  constexpr std::uint32_t max_name_count = 128;
  region_names.reserve(std::min(paths[path].depth, max_name_count + 1));
  for (; path != root_call_path && region_names.size() < max_name_count;
       path = paths[path].parent) {
    region_names.push_back(get_region(path).name);
  }
  if (path != root_call_path)
    region_names.push_back("(" + std::to_string(paths[path].depth) + " outer calls)");
  std::ranges::reverse(region_names);
  return region_names;
}

void for_each_location(const Trace& trace, const std::function<void(LocationId)>& work) {
  base::for_each_index(trace.locations.size(), [&](std::size_t location) {
    if (trace.is_local(base::to_id<LocationId>(location))) work(base::to_id<LocationId>(location));
  });
}

void for_each_rank(const Trace& trace, const std::function<void(std::uint32_t)>& work) {
  base::for_each_index(trace.ranks.size(), [&](std::size_t rank) {
    if (trace.is_local(trace.ranks[rank].first_location)) work(static_cast<std::uint32_t>(rank));
  });
}

void measure_span(Trace& trace) {
  struct LocationSpan {
    LocationId location;
    std::uint64_t event_count;
    Ticks begin;
    Ticks end;
  };
  std::vector<LocationSpan> spans;
  for (std::size_t location_index = 0; location_index < trace.locations.size(); ++location_index) {
    const auto id = base::to_id<LocationId>(location_index);
    const Location& location = trace.locations[id];
    if (trace.is_local(id))
      spans.push_back({id, location.event_count, location.begin, location.end});
  }
  trace.event_count = 0;
  trace.begin = std::numeric_limits<Ticks>::max();
  trace.end = std::numeric_limits<Ticks>::min();
  for (const LocationSpan& span : trace.process_group.gather_records(std::move(spans))) {
    Location& location = trace.locations[span.location];
    location.event_count = span.event_count;
    location.begin = span.begin;
    location.end = span.end;
    if (span.event_count == 0) continue;
    trace.event_count += span.event_count;
    trace.begin = std::min(trace.begin, span.begin);
    trace.end = std::max(trace.end, span.end);
  }
}

}  // namespace kappa::model
