#pragma once

#include <vector>

#include "analysis/focus.h"
#include "analysis/wait.h"

namespace kappa::analysis {

/// The totals of one CPU location in one call path, excluding callees, within the focus.
struct ProfileRow {
  model::LocationId location;
  model::CallPathId path;
  model::Ticks time = 0;  // including waits
  model::Ticks wait_time = 0;
  model::Ticks working_time = 0;  // the part of `time` after MPI_Init and before MPI_Finalize
  std::uint64_t visits = 0;
  std::uint64_t io_bytes = 0;
};

struct Profile {
  std::vector<ProfileRow> rows;  // sorted by location, then path
  /// For each rank, the span from the end of MPI_Init to the start of MPI_Finalize, within the
  /// focus.
  std::vector<TimeSpan> working_spans;
  model::Ticks duration = 0;            // wall-clock length of the focus
  model::Ticks total_working_time = 0;  // CPU locations x working time
};

/// Returns `Profile::working_spans`. Collective over the analysis processes.
std::vector<TimeSpan> find_working_spans(const model::Trace& trace, const Focus& focus);

/// Returns the profile within `focus`. Collective over the analysis processes, which all get the
/// same result.
Profile make_profile(const model::Trace& trace, const Waits& waits, const Focus& focus);

}  // namespace kappa::analysis
