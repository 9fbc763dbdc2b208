// The part of a run that the analysis counts, as selected by the user.
#pragma once

#include <algorithm>
#include <vector>

#include "model/trace.h"

namespace kappa::analysis {

struct TimeSpan {
  model::Ticks begin = 0;
  model::Ticks end = 0;

  model::Ticks get_length() const { return end - begin; }
  /// Returns the length of the intersection with [`from`, `to`], or 0.
  model::Ticks get_overlap(model::Ticks from, model::Ticks to) const {
    return std::max<model::Ticks>(0, std::min(to, end) - std::max(from, begin));
  }
};

/// A time span for each location and a mask of call paths. Time counts if it is in both.
struct Focus {
  /// Selects the whole run.
  explicit Focus(const model::Trace& trace)
      : spans(trace.locations.size(), {trace.begin, trace.end}), paths(trace.paths.size(), 1) {}

  /// Returns how much of [`from`, `to`], which `location` spends in `path`, is in the focus.
  model::Ticks get_counted_time(model::LocationId location, model::CallPathId path,
                                model::Ticks from, model::Ticks to) const {
    return paths[path] != 0 ? spans[location].get_overlap(from, to) : 0;
  }
  bool contains(model::LocationId location, model::CallPathId path, model::Ticks timestamp) const {
    return paths[path] != 0 && timestamp >= spans[location].begin &&
           timestamp <= spans[location].end;
  }

  base::Table<model::LocationId, TimeSpan> spans;
  /// Nonzero for the selected call paths.
  base::Table<model::CallPathId, char> paths;
};

}  // namespace kappa::analysis
