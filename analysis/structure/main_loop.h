#pragma once

#include <cstdint>
#include <optional>

#include "analysis/focus.h"

namespace kappa::analysis {

struct MainLoop {
  model::CallPathId call;  // a call that the loop's body makes in each iteration
  std::uint64_t iteration_count = 0;
};

/// Returns the loop in which the run spends most of its time. Collective over the analysis
/// processes, which all get the same result.
std::optional<MainLoop> find_main_loop(const model::Trace& trace);

/// Returns each location's span of the iterations [`first`, `last`), counted from 0. Collective
/// over the analysis processes.
base::Table<model::LocationId, TimeSpan> find_iteration_spans(const model::Trace& trace,
                                                              const MainLoop& loop,
                                                              std::uint64_t first,
                                                              std::uint64_t last);

}  // namespace kappa::analysis
