// Aggregates the whole run into grids of bounded size. Above `max_rows` ranks, consecutive ranks
// share a row.
#pragma once

#include <vector>

#include "timeline/run.h"

namespace kappa::timeline {

struct RunOverview {
  static constexpr std::size_t time_bin_count = 240;
  static constexpr std::size_t max_rows = 128;
  using Grid = std::vector<std::vector<double>>;

  std::size_t ranks_per_row = 1;
  // Lost time, as a fraction of the CPU locations' time.
  Grid lost_by_row_and_time;
  Grid lost_by_row_and_kind;
  Grid lost_by_kind_and_time;
  // Indexed by the sender's row, then the receiver's row.
  Grid bytes;
  Grid messages;
};

/// Aggregates the waits and messages in the focus. Collective; every process gets the same result.
RunOverview compute_overview(const Run& run);

}  // namespace kappa::timeline
