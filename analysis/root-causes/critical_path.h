#pragma once

#include <vector>

#include "analysis/focus.h"
#include "analysis/wait.h"

namespace kappa::analysis {

struct CriticalPath {
  struct Part {
    model::LocationId location;
    model::CallPathId path;
    model::Ticks time;
  };
  /// The path's time within the focus, sorted by location and call path. Identical on all
  /// processes.
  std::vector<Part> parts;
  /// The path's segments on this process's locations, in time order.
  std::vector<CriticalSegment> segments;
};

/// Walks back from the last entry to MPI_Finalize, or from the end of the run, and at each wait
/// continues on the location that was waited for. Fills `segments` only if `keep_segments`.
/// Collective over the analysis processes.
CriticalPath find_critical_path(const model::Trace& trace, const Waits& waits, const Focus& focus,
                                bool keep_segments = true);

}  // namespace kappa::analysis
