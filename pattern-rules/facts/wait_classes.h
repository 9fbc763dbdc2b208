// Groups the waits into classes, so that rules are evaluated once for a class, not for each wait.
#pragma once

#include <functional>

#include "pattern-rules/facts/loss.h"

namespace kappa::pattern_rules {

/// Selects a rule chain for each wait, for the kinds whose rules test facts of single waits.
struct WaitRuleSelector {
  /// For each wait kind, a bit mask of the `WaitFacts` that its rules test.
  std::array<unsigned, analysis::wait_kind_names.size()> used_facts{};
  /// Returns a chain index. It must be thread-safe. Results are cached for each location.
  std::function<std::uint32_t(model::CallPathId, analysis::WaitKind, std::uint8_t marks,
                              const WaitFacts&)>
      choose_rule;
};

struct WaitClasses {
  std::vector<Loss> losses;                      // sorted by path, kind, marks and chain index
  std::vector<analysis::DelayCost> delay_costs;  // `wait_class` is an index into `losses`
};

/// Classifies the waits within `focus`, and finds each class's root causes. Overwrites
/// `partner_calls` with the waits' class indices. Collective over the analysis processes, which all
/// get the same result.
WaitClasses classify_waits(const model::Trace& trace, const analysis::Waits& waits,
                           analysis::PerWaitValues& partner_calls, const analysis::Focus& focus,
                           const WaitRuleSelector& selector);

}  // namespace kappa::pattern_rules
