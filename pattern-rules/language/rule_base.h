// The loaded rules, and the selection of the rule for a loss.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/wait.h"
#include "analysis/what-if/edit.h"
#include "pattern-rules/language/expression.h"
#include "pattern-rules/loss_kind.h"

namespace kappa::pattern_rules {

/// The ids of the built-in rules that other code refers to.
inline constexpr std::string_view measurement_rule_id = "measurement";
inline constexpr std::string_view unexplained_rule_id = "unexplained";

/// Selects the call paths that a hint's edit applies to.
enum class Target : char {
  call,
  start,
  partner,
  members,
  causes,
  shared_causes,
  serial_causes,
  task_calls,
  line
};

struct HintRule {
  std::string id;
  std::string text;
  Expression when;
  bool is_inherited = false;  // by the rules that refine this one
  std::optional<analysis::Edit::Kind> edit;
  Target target = Target::call;
  Expression amount;
};

struct Rule {
  std::string id;
  std::vector<std::string> refines;  // empty for a kind
  Expression when;
  std::string title;
  std::string explanation;
  std::vector<HintRule> hints;
  bool inherits_hints = true;
  bool is_user_defined = false;
  std::string location;          // "FILE:LINE" of the definition
  std::optional<LossKind> kind;  // set if `id` names a kind, which makes this a root rule

  bool is_cost_kind() const { return kind && !is_wait_kind(*kind); }
};

/// Immutable, and so thread-safe.
class RuleBase {
 public:
  /// Every id in `Rule::refines` must be that of one of `rules`, and they must form no cycle.
  /// Throws InputError if the refinements are too deep or too many.
  explicit RuleBase(std::vector<Rule> rules);
  RuleBase(const RuleBase&) = delete;
  RuleBase& operator=(const RuleBase&) = delete;

  const std::vector<Rule>& get_rules() const { return rules_; }
  /// Returns the rule with `id`, or null.
  const Rule* find_rule(std::string_view id) const;

  /// The root rule of a kind, followed by rules that each refine the previous one.
  using RuleChain = std::vector<const Rule*>;
  const RuleChain& get_chain(std::uint32_t chain_index) const { return chains_[chain_index]; }
  /// Returns the index of the preferred chain for `kind` whose conditions all hold for `facts`. A
  /// chain with a user's rule is preferred, then the longest, then the one whose last rule was
  /// defined first.
  std::uint32_t select_chain(LossKind kind, const Facts& facts) const;
  /// Returns the facts that `select_chain` tests for `kind`, indexed by `Fact`.
  std::bitset<fact_table.size()> get_used_facts(LossKind kind) const;
  /// Returns the wait kinds that have a rule or hint which refers to `fact`.
  analysis::WaitKinds find_wait_kinds_using(Fact fact) const;

 private:
  std::vector<Rule> rules_;
  std::vector<RuleChain> chains_;  // in order of preference
};

}  // namespace kappa::pattern_rules
