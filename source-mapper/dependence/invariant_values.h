// Proves that an integer or an MPI handle has one value during the whole run.
#pragma once

#include "source-mapper/dependence/effects.h"

namespace kappa::source_mapper {

/// Unlike KnownValues, which estimates values to locate calls, this accounts for every write.
class InvariantValues {
 public:
  explicit InvariantValues(EffectAnalysis& effects) : effects_{effects} {}

  /// `term` in constants, MPI's names, ranks and communicator sizes, or null.
  Term resolve_term(Term term);
  /// The resolved values that `address` may hold. Null stands for any other value.
  const std::set<Term>& find_values(Term address);
  bool is_world_rank(Term term);

 private:
  void add_value(Term value, std::set<Term>& values);
  std::set<Term> collect_arguments(const Variable& parameter);
  std::set<Term> collect_writes(Term address);

  EffectAnalysis& effects_;
  std::map<Term, std::set<Term>> values_;  // by address
  int depth_ = 0;
};

}  // namespace kappa::source_mapper
