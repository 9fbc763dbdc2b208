// Applies the rule base to a run's waits and costs, and ranks the findings.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analysis/profile/profile.h"
#include "analysis/root-causes/root_causes.h"
#include "pattern-rules/finding.h"

namespace kappa::pattern_rules {

class RuleBase;

/// Loads the rule files in `built_in_directory`, and then each of `user_paths`, which is a file or
/// a directory. A user's rule replaces the built-in rule of the same id. Throws InputError.
std::shared_ptr<const RuleBase> load_rules(const std::filesystem::path& built_in_directory,
                                           std::span<const std::filesystem::path> user_paths);

struct PhaseSummary {
  std::string kind;  // master-worker, pipeline, wavefront, halo-exchange or bulk-synchronous
  std::string description;
  std::vector<std::uint32_t> grid;
  model::CallPathId path{};  // of the phase
};

/// The waiting time of one kind in one call path on one rank.
struct WaitTotal {
  std::string_view kind;
  model::CallPathId path;
  std::uint32_t rank;
  model::Ticks time;
};

struct Diagnosis {
  std::vector<WaitTotal> waits;                  // independent of the rules; a key can repeat
  std::vector<Finding> findings;                 // the largest first
  std::vector<analysis::DelayCost> delay_costs;  // `wait_class` is the waiting call path
  std::vector<PhaseSummary> structures;
  std::vector<std::string> rules_checked;
  /// The increase of each accumulating counter, by call path and counter name.
  std::map<model::CallPathId, std::map<std::string, double>> counters;
  model::Notes notes;
  /// Returns the gain of each scenario, by replaying the recorded dependencies or, for work that is
  /// assigned on demand, by simulating its schedule. The trace, waits, profile and focus must
  /// outlive it. Collective over the analysis processes.
  std::function<std::vector<analysis::Prediction>(std::span<const analysis::Scenario>)>
      predict_gains;
};

/// Returns the findings within `focus`. `partner_calls` is `PartnerCalls::calls`, whose memory is
/// reused. Collective over the analysis processes, which all get the same result.
Diagnosis diagnose_run(const model::Trace& trace, const analysis::Waits& waits,
                       analysis::PerWaitValues partner_calls, const analysis::Profile& profile,
                       const analysis::Focus& focus, const RuleBase& rules);

}  // namespace kappa::pattern_rules
