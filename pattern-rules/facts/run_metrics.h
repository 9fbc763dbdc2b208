// Metrics that are computed once for a run, and the facts of one loss that derive from them.
#pragma once

#include <optional>

#include "analysis/profile/counter_sums.h"
#include "analysis/profile/path_times.h"
#include "analysis/structure/structure.h"
#include "analysis/structure/traffic.h"
#include "pattern-rules/facts/loss.h"

namespace kappa::pattern_rules {

struct RunMetrics {
  /// `trace` and `profile` must outlive the object. Collective over the analysis processes.
  RunMetrics(const model::Trace& trace, const analysis::Profile& profile,
             const analysis::Focus& focus);

  /// Returns the entries of `traffic` for `path`.
  std::span<const analysis::Flow> get_flows(model::CallPathId path) const;
  /// Returns the sum of the flows of `path`.
  analysis::Volume get_volume(model::CallPathId path) const;
  /// Returns whether `path` starts collective operations.
  bool is_collective(model::CallPathId path) const {
    return std::ranges::contains(get_flows(path), analysis::Flow::Kind::collective,
                                 &analysis::Flow::kind);
  }

  const model::Trace& trace;
  const analysis::Profile& profile;
  analysis::PathTimes times;
  std::vector<analysis::Flow> traffic;
  std::vector<analysis::CounterSum> counters;
  std::vector<analysis::Phase> phases;
  /// For each rank, the ranks that it both sends to and receives from, ascending.
  std::vector<std::vector<std::uint32_t>> two_way_peers;
  std::vector<model::CallPathId> task_calls;  // the paths that create or wait for tasks
  Facts run_facts;
};

struct LossDescription {
  Facts facts;
  /// The causes of at least 5% of the loss; those of them that the waiting ranks execute too; and
  /// those that only one rank executes.
  std::vector<model::CallPathId> causes, shared_causes, serial_causes;
  /// For the largest shared cause, or else the largest cause: the ranks well above the mean time,
  /// those below it, and the node of the slowest rank.
  std::vector<std::uint32_t> overloaded_ranks, underloaded_ranks;
  std::string slow_node;
  std::span<const model::CallPathId> task_calls;
};

/// Returns all facts of `loss`. The facts of scope `wait` are those of its longest wait.
LossDescription describe_loss(const RunMetrics& metrics, const Loss& loss);
/// Sets the facts of scope `cause`, and the lists of causes and ranks, in `description`.
void describe_causes(const RunMetrics& metrics, const Loss& loss, LossDescription& description);
/// Sets the facts of scope `mark` from the `WaitMark` bits in `marks`, and those of scope `wait`.
void set_wait_facts(Facts& facts, std::uint8_t marks, const WaitFacts& wait);

}  // namespace kappa::pattern_rules
