// A deterministic limit on the work of the source analysis.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace kappa::source_mapper {

/// Thrown by `WorkBudget::charge_steps`. The proof under way is abandoned; caches stay valid.
struct BudgetExceeded : std::runtime_error {
  BudgetExceeded() : std::runtime_error{"the source analysis exceeded its work budget"} {}
};

/// Counts steps, each of which costs about one table lookup. Not thread-safe.
class WorkBudget {
 public:
  static constexpr std::int64_t default_step_count = 100'000'000;

  explicit WorkBudget(std::int64_t step_count = default_step_count) : remaining_{step_count} {}

  /// Subtracts `step_count` from the budget, and throws BudgetExceeded if that exhausts it.
  void charge_steps(std::size_t step_count) {
    remaining_ -= static_cast<std::int64_t>(step_count);
    if (remaining_ < 0) throw BudgetExceeded{};
  }

 private:
  std::int64_t remaining_;
};

}  // namespace kappa::source_mapper
