#pragma once

#include "recommender/legality/blocker.h"
#include "source-mapper/dependence/effects.h"
#include "source-mapper/dependence/invariant_values.h"
#include "source-mapper/dependence/uniformity.h"
#include "source-mapper/frontend/code_base.h"

namespace kappa::recommender {

/// Whole-program results that several proofs use. They are discarded when more files are parsed.
struct ProofCache {
  std::optional<std::optional<Blocker>> order_observer;
  std::optional<bool> may_use_any_tag;
  std::optional<bool> sets_error_handler;
  std::optional<bool> may_abort;
  std::optional<source_mapper::Uniformity> uniformity;
  std::optional<source_mapper::InvariantValues> invariant_values;
  /// By the call that starts a request: the statement that contains it, and the sibling that waits.
  std::map<const source_mapper::Call*,
           std::pair<const source_mapper::Statement*, const source_mapper::Statement*>>
      request_lifetimes;
};

/// Parses files on demand, and keeps the side-effect analysis in step with them. Not thread-safe.
class ProofState {
 public:
  explicit ProofState(source_mapper::CodeBase& code) : code_{code} {}

  /// Parses the files that a proof about `function` needs, and calls update_effects().
  void prepare_function(const source_mapper::Function& function);
  /// Repeats the analysis if more files were parsed, which invalidates references from
  /// get_effects() and get_cache(). Throws BudgetExceeded, as do the queries of get_effects().
  void update_effects();
  /// Gives the next proof a full work budget.
  void reset_budget() { budget_ = source_mapper::WorkBudget{}; }

  /// These require a successful update_effects().
  source_mapper::EffectAnalysis& get_effects() { return *effects_; }
  ProofCache& get_cache() { return *cache_; }
  source_mapper::InvariantValues& get_invariant_values();

 private:
  source_mapper::CodeBase& code_;
  source_mapper::WorkBudget budget_;
  std::optional<source_mapper::EffectAnalysis> effects_;
  std::optional<ProofCache> cache_;
  std::optional<std::size_t> generation_;  // of `code_` at the last attempt to build `effects_`
  std::set<const source_mapper::Function*> prepared_functions_;
};

}  // namespace kappa::recommender
