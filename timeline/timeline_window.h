// Queries one time span of a run at display resolution. The cost of a window depends on the
// resolution, not on the size of the trace.
#pragma once

#include <vector>

#include "timeline/run.h"

namespace kappa::timeline {

struct WindowRequest {
  TimeSpan span;
  std::vector<model::LocationId> locations;
  unsigned cell_count = 500;  // horizontal resolution; denser rows are sampled
  unsigned lane_count = 1;    // nesting levels to return, including the innermost call
  std::optional<std::uint32_t> counter;
};

struct Window {
  struct Call : TimeSpan {
    model::RegionId region;
  };
  struct WaitSpan : TimeSpan {
    analysis::WaitKind kind;
    double share;  // waiting fraction of the span; below 1 for aggregated short waits
  };
  struct CounterSpan : TimeSpan {
    double value;  // per second, for a counter that accumulates
  };
  struct Message : TimeSpan {  // from the start of its send to the end of its receive
    model::LocationId sender;
    model::LocationId receiver;
  };
  struct Row {
    model::LocationId location;
    bool is_sampled = false;
    std::vector<std::vector<Call>> lanes;  // the outermost first
    std::vector<WaitSpan> waits;
    std::vector<CounterSpan> readings;
  };

  TimeSpan span;
  std::vector<Row> rows;
  std::vector<Message> messages;
  bool messages_omitted = false;  // true if there are too many to draw
  std::vector<analysis::CriticalSegment> critical_path;
};

/// Answers window queries on a run, which must outlive it.
class TimelineIndex {
 public:
  explicit TimelineIndex(const Run& run);

  /// Returns the calls, waits, counter values and messages for `request`. Collective; every process
  /// gets the whole result. Thread-safe in a single-process group.
  Window query_window(const WindowRequest& request) const;

 private:
  std::vector<Window::WaitSpan> query_waits(model::LocationId location,
                                            const WindowRequest& request) const;

  const Run& run_;
  /// For each location, the total wait time before every 16th wait.
  base::Table<model::LocationId, std::vector<model::Ticks>> wait_prefix_sums_;
};

struct RegionTime {
  model::RegionId region = base::none<model::RegionId>;
  model::Ticks exclusive = 0;
  model::Ticks lost = 0;
  std::uint64_t visit_count = 0;
};

/// Returns the exact time of each region within `span`, summed over CPU locations and sorted by
/// descending exclusive time. Collective.
std::vector<RegionTime> compute_interval_profile(const Run& run, TimeSpan span);

}  // namespace kappa::timeline
