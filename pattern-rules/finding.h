#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/what-if/edit.h"
#include "model/ids.h"
#include "pattern-rules/loss_kind.h"

namespace kappa::pattern_rules {

/// The smallest part of a run's working time that is not within the noise of one recording. A
/// smaller loss gets no advice and is minor in reports, and a smaller gain is not worth a patch.
inline constexpr double min_significant_percent = 0.5;
inline constexpr double min_significant_share = min_significant_percent / 100;

/// Extra work that made others wait.
struct Cause {
  model::CallPathId path;
  model::Ticks cost = 0;
  std::vector<std::uint32_t> ranks;  // ascending
};

/// What a rule suggests, before the source has been consulted.
struct Advice {
  std::string id;  // such as "hoist-send"
  /// Placeholders for facts are filled in. Those that need the source are left: {call}, {function},
  /// {line}, {buffer}, {loop}, {partner}, {partner_buffer}, {cause}, {cause_loop}, {main_loop}.
  std::string text;
  /// The edits that model the advice in a replay. Empty if no gain can be predicted.
  analysis::Scenario scenario;
};

/// The single longest wait of a finding.
struct WaitInstance {
  model::LocationId location = base::none<model::LocationId>;
  model::LocationId partner = base::none<model::LocationId>;
  model::Ticks begin = 0;
  model::Ticks end = 0;
};

/// One rule at one call site.
struct Finding {
  std::string rule;
  std::string title;
  std::string explanation;
  LossKind kind;  // the wait kind or cost that the rule refines
  model::CallPathId path{};
  model::Ticks lost_time = 0;
  std::uint64_t count = 0;
  std::vector<std::uint32_t> ranks;  // the ranks that lose time, ascending

  /// The call that was waited for most, and the ranks that make it.
  model::CallPathId partner_path = base::none<model::CallPathId>;
  std::vector<std::uint32_t> partner_ranks;
  /// Where the waiting call's request was started, if that is another call.
  model::CallPathId start_path = base::none<model::CallPathId>;
  /// For a collective: the call paths of all its members, the waiting one included.
  std::vector<model::CallPathId> member_paths;

  WaitInstance longest_wait;
  std::vector<Cause> causes;            // by descending cost; they add up to `lost_time`
  std::map<std::string, double> facts;  // those of the site and the run; see docs/rules.md
  std::vector<std::string> rule_chain;  // `kind`, each rule that refines the one before, `rule`
  std::vector<Advice> advice;           // none below min_significant_share
};

}  // namespace kappa::pattern_rules
