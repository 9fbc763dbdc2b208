// Recognises the user's wrappers around malloc and new.
#pragma once

#include <map>

#include "source-mapper/dependence/work_budget.h"
#include "source-mapper/ir/program.h"

namespace kappa::source_mapper {

/// Caches its results, and is not thread-safe.
class AllocatorDetector {
 public:
  AllocatorDetector(Program& program, WorkBudget& budget) : program_{program}, budget_{budget} {}

  /// Whether `function` returns new memory that holds no address, and keeps no other pointer to it.
  /// Throws BudgetExceeded.
  bool is_allocator(const Function& function);

 private:
  Program& program_;
  WorkBudget& budget_;
  std::map<const Function*, bool> results_;
};

}  // namespace kappa::source_mapper
