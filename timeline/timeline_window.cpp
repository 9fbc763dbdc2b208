#include "timeline/timeline_window.h"

#include <algorithm>
#include <cmath>

#include "base/containers/galloping_search.h"
#include "base/containers/hash_tables.h"
#include "base/parallel.h"
#include "timeline/window_messages.h"

namespace kappa::timeline {

namespace {

constexpr std::size_t waits_per_sum = 16;
constexpr std::size_t max_exact_rows_per_cell = 2;  // above this density, rows are sampled

/// Searches rows with ascending times for a series of ascending timestamps. Each search starts one
/// previous stride after the last result, which avoids most cache misses.
template <class GetTime>
class AscendingSearch {
 public:
  AscendingSearch(std::size_t size, GetTime get_time) : size_{size}, get_time_{get_time} {}

  /// Returns the number of rows that begin at or before `timestamp`.
  std::size_t count_rows_until(model::Ticks timestamp) {
    const std::size_t row_count = base::find_partition_point(
        size_, last_count_ + stride_, [&](std::size_t row) { return get_time_(row) <= timestamp; });
    stride_ = row_count - std::exchange(last_count_, row_count);
    return row_count;
  }
  /// Returns the last row that begins at or before `timestamp`, or row 0.
  std::size_t find_row(model::Ticks timestamp) {
    return std::max<std::size_t>(count_rows_until(timestamp), 1) - 1;
  }

 private:
  std::size_t size_;
  GetTime get_time_;
  std::size_t last_count_ = 0;
  std::size_t stride_ = 0;
};

model::Ticks get_cell_start(const WindowRequest& request, double cell) {
  const auto length = static_cast<double>(request.span.end - request.span.begin);
  return request.span.begin + std::llround(length * cell / request.cell_count);
}

/// Calls `visit_row(row, span)` for those of `size` time-ordered rows that overlap the request. If
/// they are too dense, it samples one row in each cell and passes the cell's span. Returns whether
/// it sampled.
bool visit_visible_rows(const WindowRequest& request, std::size_t size, auto get_span,
                        auto visit_row) {
  if (size == 0) return false;
  const auto get_begin = [&](std::size_t row) { return get_span(row).begin; };
  AscendingSearch bounds_search{size, get_begin};
  const std::size_t first = bounds_search.find_row(request.span.begin);
  const std::size_t last = bounds_search.count_rows_until(request.span.end);
  if (last <= first + max_exact_rows_per_cell * request.cell_count) {
    for (std::size_t row = first; row < last; ++row) {
      if (get_span(row).end >= request.span.begin) visit_row(row, get_span(row));
    }
    return false;
  }
  AscendingSearch cell_search{size, get_begin};
  for (unsigned cell = 0; cell < request.cell_count; ++cell) {
    // Golden-ratio offsets keep the samples from aliasing with the program's main loop.
    const model::Ticks timestamp =
        get_cell_start(request, cell + std::fmod(cell * 0.6180339887, 1.0));
    const std::size_t row = cell_search.find_row(timestamp);
    if (const TimeSpan span = get_span(row); span.begin <= timestamp && timestamp < span.end) {
      visit_row(row, TimeSpan{get_cell_start(request, cell), get_cell_start(request, cell + 1)});
    }
  }
  return true;
}

struct CallSegment : TimeSpan {
  model::CallPathId path;
  bool enters;
};

/// Returns one frame of `path` for each lane, starting at `top_depth`. The last is the innermost.
std::vector<model::CallPathId> get_lane_frames(const model::CallTree& paths, model::CallPathId path,
                                               std::uint32_t top_depth, unsigned lane_count) {
  std::vector<model::CallPathId> frames(
      std::min<std::size_t>(lane_count, paths[path].depth + 1 - top_depth));
  frames.back() = path;
  for (; frames.size() > 1 && paths[path].depth >= top_depth; path = paths[path].parent) {
    if (const std::size_t lane = paths[path].depth - top_depth; lane + 1 < frames.size()) {
      frames[lane] = path;
    }
  }
  return frames;
}

std::vector<std::vector<Window::Call>> assign_calls_to_lanes(const model::CallTree& paths,
                                                             std::span<const CallSegment> segments,
                                                             unsigned lane_count) {
  std::uint32_t min_depth = base::none<std::uint32_t>;
  std::uint32_t max_depth = 0;
  for (const CallSegment& segment : segments) {
    min_depth = std::min(min_depth, paths[segment.path].depth);
    max_depth = std::max(max_depth, paths[segment.path].depth);
  }
  const std::uint32_t top_depth =
      max_depth > lane_count ? std::min(min_depth, max_depth + 1 - lane_count) : 1;

  std::vector<std::vector<Window::Call>> calls_by_lane(lane_count);
  std::vector<model::CallPathId> open_paths(lane_count, base::none<model::CallPathId>);
  absl::flat_hash_map<model::CallPathId, std::vector<model::CallPathId>> frames_by_path;
  for (const CallSegment& segment : segments) {
    std::vector<model::CallPathId>& frames = frames_by_path[segment.path];
    if (frames.empty()) frames = get_lane_frames(paths, segment.path, top_depth, lane_count);
    for (std::size_t lane = 0; lane < frames.size(); ++lane) {
      const bool is_new_visit = segment.enters && lane + 1 == frames.size();
      if (!is_new_visit && open_paths[lane] == frames[lane] &&
          calls_by_lane[lane].back().end == segment.begin) {
        calls_by_lane[lane].back().end = segment.end;
      } else {
        calls_by_lane[lane].push_back({{segment.begin, segment.end}, paths[frames[lane]].region});
        open_paths[lane] = frames[lane];
      }
    }
  }
  return calls_by_lane;
}

void add_calls(const model::Trace& trace, const WindowRequest& request, Window::Row& row) {
  const model::Timeline& timeline = trace.locations[row.location].timeline;
  const auto get_span = [&](model::Step step) {
    return TimeSpan{timeline.get_time(step), timeline.get_time(step + 1)};
  };
  std::vector<CallSegment> segments;
  row.is_sampled = visit_visible_rows(
      request, timeline.empty() ? 0 : timeline.size() - 1, get_span,
      [&](model::Step step, TimeSpan span) {
        if (timeline.get_path(step) == model::root_call_path) return;
        segments.push_back({span, timeline.get_path(step), timeline.is_entry(step)});
      });
  for (CallSegment& segment : segments) segment.enters = segment.enters && !row.is_sampled;
  row.lanes = assign_calls_to_lanes(trace.paths, segments, request.lane_count);
}

std::vector<Window::CounterSpan> query_counter(const model::Trace& trace,
                                               const model::Location& location,
                                               const WindowRequest& request) {
  const auto counter_it =
      location.counters.find(request.counter.value_or(base::none<std::uint32_t>));
  if (counter_it == location.counters.end() || counter_it->second.empty()) return {};
  const base::Column<model::CounterReading>& counter_readings = counter_it->second;
  const bool accumulates = trace.counters[counter_it->first].is_accumulating;
  const auto get_span = [&](std::size_t row) {
    return TimeSpan{counter_readings[row].time,
                    row + 1 < counter_readings.size() ? counter_readings[row + 1].time : trace.end};
  };
  std::vector<Window::CounterSpan> visible_spans;
  visit_visible_rows(
      request, counter_readings.size() - (accumulates ? 1 : 0), get_span,
      [&](auto row, TimeSpan span) {
        const double seconds = trace.to_seconds(get_span(row).end - get_span(row).begin);
        if (seconds <= 0) return;
        visible_spans.push_back(
            {span, accumulates
                       ? (counter_readings[row + 1].value - counter_readings[row].value) / seconds
                       : counter_readings[row].value});
      });
  return visible_spans;
}

std::vector<analysis::CriticalSegment> query_critical_path(const Run& run,
                                                           const WindowRequest& request) {
  const std::span<const analysis::CriticalSegment> path = run.critical_path;
  std::vector<analysis::CriticalSegment> visible_spans;
  visit_visible_rows(
      request, path.size(), [&](auto row) { return TimeSpan{path[row].begin, path[row].end}; },
      [&](auto row, TimeSpan span) {
        if (!visible_spans.empty() && visible_spans.back().location == path[row].location &&
            visible_spans.back().end == span.begin) {
          visible_spans.back().end = span.end;
        } else {
          visible_spans.push_back({path[row].location, span.begin, span.end});
        }
      });
  visible_spans = run.trace.process_group.gather_records(std::move(visible_spans));
  std::ranges::sort(visible_spans, {}, &analysis::CriticalSegment::begin);
  return visible_spans;
}

/// Fills in the rows whose locations other processes own. Collective.
void exchange_rows(const model::Trace& trace, std::vector<Window::Row>& rows) {
  if (trace.process_group.is_single_process()) return;
  base::Bytes local_batch;
  for (const Window::Row& row : rows) {
    if (!trace.is_local(row.location)) continue;
    base::pack_record(local_batch, row.is_sampled);
    for (const std::vector<Window::Call>& lane : row.lanes) base::pack_records(local_batch, lane);
    base::pack_records(local_batch, row.waits);
    base::pack_records(local_batch, row.readings);
  }
  const std::vector<base::Bytes> batches = trace.process_group.gather_batches(local_batch);
  std::vector<std::string_view> unread_batches{batches.begin(), batches.end()};
  for (Window::Row& row : rows) {
    std::string_view& batch = unread_batches[trace.get_owner(row.location)];
    row.is_sampled = base::unpack_record<bool>(batch);
    for (auto& lane : row.lanes) lane = base::unpack_records<std::vector<Window::Call>>(batch);
    row.waits = base::unpack_records<std::vector<Window::WaitSpan>>(batch);
    row.readings = base::unpack_records<std::vector<Window::CounterSpan>>(batch);
  }
}

}  // namespace

TimelineIndex::TimelineIndex(const Run& run) : run_{run}, wait_prefix_sums_(run.waits.size()) {
  base::for_each_index(run.waits.size(), [&](std::size_t location_index) {
    const base::Column<analysis::Wait>& waits =
        run.waits[base::to_id<model::LocationId>(location_index)];
    model::Ticks sum = 0;
    for (std::size_t row = 0; row < waits.size(); ++row) {
      if (row % waits_per_sum == 0)
        wait_prefix_sums_[base::to_id<model::LocationId>(location_index)].push_back(sum);
      sum += waits[row].get_length();
    }
  });
}

// Waits are never sampled: where they are too dense, each cell gets its exact waiting fraction.
std::vector<Window::WaitSpan> TimelineIndex::query_waits(model::LocationId location,
                                                         const WindowRequest& request) const {
  const base::Column<analysis::Wait>& waits = run_.waits[location];
  if (waits.empty()) return {};
  const model::Timeline& timeline = run_.trace.locations[location].timeline;
  AscendingSearch step_search{timeline.size(),
                              [&](model::Step step) { return timeline.get_time(step); }};
  AscendingSearch wait_search{waits.size(),
                              [&](std::size_t row) { return model::Ticks{waits[row].step}; }};
  const auto sum_waits_before = [&](std::size_t row) {
    model::Ticks sum = wait_prefix_sums_[location][row / waits_per_sum];
    for (std::size_t wait_index = row - row % waits_per_sum; wait_index < row; ++wait_index)
      sum += waits[wait_index].get_length();
    return sum;
  };
  // For each cell boundary: the last wait that has begun, and the total wait time until then.
  std::vector<std::pair<std::size_t, model::Ticks>> edges;
  for (unsigned cell = 0; cell <= request.cell_count; ++cell) {
    const model::Ticks timestamp = get_cell_start(request, cell);
    std::size_t row =
        wait_search.find_row(static_cast<model::Ticks>(step_search.find_row(timestamp)));
    while (row > 0 && run_.get_wait_span(location, row).begin > timestamp) --row;
    const TimeSpan span = run_.get_wait_span(location, row);
    edges.emplace_back(
        row, sum_waits_before(row) + std::clamp(timestamp, span.begin, span.end) - span.begin);
  }

  std::vector<Window::WaitSpan> visible_spans;
  if (edges.back().first - edges.front().first <= request.cell_count) {
    for (std::size_t row = edges.front().first; row <= edges.back().first; ++row) {
      const TimeSpan span = run_.get_wait_span(location, row);
      if (span.end > request.span.begin && span.begin < request.span.end) {
        visible_spans.push_back({span, waits[row].kind, 1});
      }
    }
    return visible_spans;
  }
  for (unsigned cell = 0; cell < request.cell_count; ++cell) {
    const model::Ticks wait_time = edges[cell + 1].second - edges[cell].second;
    if (wait_time <= 0) continue;
    // The cell gets the kind of the wait that contains the midpoint of its wait time.
    const model::Ticks half_wait_time = edges[cell].second + wait_time / 2;
    const std::size_t median_index =
        base::find_partition_point(
            edges[cell + 1].first + 1, (edges[cell].first + edges[cell + 1].first) / 2,
            [&](std::size_t row) { return sum_waits_before(row) <= half_wait_time; }) -
        1;
    const TimeSpan span{get_cell_start(request, cell), get_cell_start(request, cell + 1)};
    visible_spans.push_back(
        {span, waits[median_index].kind,
         static_cast<double>(wait_time) / static_cast<double>(span.end - span.begin)});
  }
  return visible_spans;
}

Window TimelineIndex::query_window(const WindowRequest& request) const {
  Window window{.span = request.span};
  window.rows.resize(request.locations.size());
  base::for_each_index(window.rows.size(), [&](std::size_t row_index) {
    Window::Row& row = window.rows[row_index];
    row.location = request.locations[row_index];
    add_calls(run_.trace, request, row);
    row.waits = query_waits(row.location, request);
    row.readings = query_counter(run_.trace, run_.trace.locations[row.location], request);
  });
  exchange_rows(run_.trace, window.rows);
  add_window_messages(run_.trace, request, window);
  window.critical_path = query_critical_path(run_, request);
  return window;
}

}  // namespace kappa::timeline
