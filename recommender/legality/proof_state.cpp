#include "recommender/legality/proof_state.h"

namespace kappa::recommender {

void ProofState::prepare_function(const source_mapper::Function& function) {
  if (prepared_functions_.insert(&function).second) {
    code_.load_callees(function, false);
    if (generation_ != code_.get_generation()) code_.load_program();
  }
  update_effects();
}

void ProofState::update_effects() {
  if (std::exchange(generation_, code_.get_generation()) != code_.get_generation()) {
    cache_.emplace();
    effects_.emplace(code_, budget_);
  }
  if (!effects_) throw source_mapper::BudgetExceeded{};
}

source_mapper::InvariantValues& ProofState::get_invariant_values() {
  std::optional<source_mapper::InvariantValues>& values = get_cache().invariant_values;
  return values ? *values : values.emplace(get_effects());
}

}  // namespace kappa::recommender
