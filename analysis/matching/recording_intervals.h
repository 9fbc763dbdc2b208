#pragma once

#include <limits>
#include <vector>

#include "model/trace.h"

namespace kappa::analysis {

/// The times at which each rank's measurement was switched on again. Identical on all processes.
class RecordingIntervals {
 public:
  static constexpr model::Ticks no_resume_time = std::numeric_limits<model::Ticks>::min();

  /// Collective over the analysis processes.
  explicit RecordingIntervals(const model::Trace& trace);

  bool empty() const { return resume_times_.empty(); }
  /// Returns how many times `rank` had resumed recording by `timestamp`.
  std::uint32_t get_interval_index(std::uint32_t rank, model::Ticks timestamp) const;
  /// Returns when `rank` last resumed recording at or before `timestamp`, or `no_resume_time`.
  model::Ticks get_last_resume_time(std::uint32_t rank, model::Ticks timestamp) const;

 private:
  std::vector<std::vector<model::Ticks>> resume_times_;
};

}  // namespace kappa::analysis
