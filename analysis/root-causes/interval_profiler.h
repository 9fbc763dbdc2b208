// Profiles an interval of one location, in amortised time independent of the interval's length.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "analysis/root-causes/sparse_time_accumulator.h"
#include "analysis/wait.h"

namespace kappa::analysis {

/// The beginning of `step`. `wait_row` is the number of the location's waits in earlier steps.
struct TimelinePosition {
  model::Step step;
  std::uint32_t wait_row;
};

/// `add_interval` is thread-safe, if each thread has its own accumulator.
class IntervalProfiler {
 public:
  IntervalProfiler(const model::Location& location, const base::Column<Wait>& waits)
      : location_{&location}, waits_{&waits} {}

  /// Adds `sign` (1 or -1) times the work of each call path in [`from`, `to`) to `accumulator`.
  /// Work is time minus waiting. Returns the interval's waiting time.
  model::Ticks add_interval(SparseTimeAccumulator& accumulator, TimelinePosition from,
                            TimelinePosition to, int sign) {
    if (to.step - from.step <= max_short_steps) return scan_interval(accumulator, from, to, sign);
    return add_long_interval(accumulator, from, to, sign);
  }

 private:
  static constexpr model::Step max_short_steps = 64;

  /// Prefix sums of the work in each of the location's call paths, at every `stride`-th step.
  struct Checkpoints {
    model::Step stride;
    std::vector<model::CallPathId> paths;
    base::Column<model::Ticks> rows;  // per checkpoint: each path's work, waiting time, wait row
  };

  model::Ticks scan_interval(SparseTimeAccumulator& accumulator, TimelinePosition from,
                             TimelinePosition to, int sign) const {
    const model::Timeline& timeline = location_->timeline;
    SparseTimeAccumulator::BatchAdder add_time{accumulator};
    timeline.for_each_step(from.step, to.step, [&](const model::Timeline::StepInterval& step) {
      add_time(step.path, sign * (step.end - step.begin));
    });
    model::Ticks wait_time = 0;
    for (std::uint32_t row = from.wait_row; row < to.wait_row; ++row) {
      const Wait& wait = (*waits_)[row];
      add_time(timeline.get_path(wait.step), -sign * wait.get_length());
      wait_time += wait.get_length();
    }
    return wait_time;
  }
  model::Ticks add_long_interval(SparseTimeAccumulator& accumulator, TimelinePosition from,
                                 TimelinePosition to, int sign);
  /// Like `add_interval`, from the first step to `end`, by way of the nearest checkpoint.
  model::Ticks add_prefix(SparseTimeAccumulator& accumulator, TimelinePosition end, int sign) const;
  void make_checkpoints(std::size_t path_count);

  const model::Location* location_;
  const base::Column<Wait>* waits_;
  std::unique_ptr<Checkpoints> checkpoints_;
  std::once_flag checkpoints_flag_;
  /// The steps of the long intervals that were scanned without checkpoints.
  std::atomic<std::uint64_t> scanned_steps_ = 0;
};

}  // namespace kappa::analysis
