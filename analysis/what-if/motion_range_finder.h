// Finds the steps of a timeline that a moved call crosses.
#pragma once

#include <vector>

#include "analysis/what-if/edit.h"
#include "model/trace.h"

namespace kappa::analysis {

struct MotionRange {
  model::Step step;  // the call moves to the beginning of this step
  /// The first step in MPI after the call's new position (for a hoist) or its old position (for a
  /// sink). Rendezvous messages make progress only from then on.
  model::Step progress_step;
  model::Ticks uncertain_ticks;  // crossed time that may belong to other statements
};

/// Not thread-safe. Refers to the trace and the crossed code, which must outlive it.
class MotionRangeFinder {
 public:
  MotionRangeFinder(const model::Trace& trace, const CrossedCode& crossing);

  /// Returns where the call at step `call` moves to: earlier if `is_hoist`, and otherwise later.
  MotionRange find_range(const model::Timeline& timeline, model::Step call, bool is_hoist);

 private:
  /// Returns whether the crossed statements can make this call of `callee`, and if so counts it.
  bool consume_callee(model::CallPathId callee);

  const model::Trace* trace_;
  const CrossedCode* crossing_;
  base::Table<model::RegionId, std::uint32_t> callee_indices_;  // into `callee_counts_`, or `none`
  std::vector<std::uint32_t> callee_counts_;
  std::vector<std::uint32_t> remaining_counts_;
};

}  // namespace kappa::analysis
