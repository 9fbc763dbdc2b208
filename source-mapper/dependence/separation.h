// Proves that two accesses, written in the terms of one function's frame, never overlap.
#pragma once

#include "source-mapper/dependence/effects.h"
#include "source-mapper/dependence/polynomial.h"

namespace kappa::source_mapper {

struct Separation {
  bool is_disjoint = false;
  bool has_same_base =
      false;  // both name the same array, so an overlap is not just possible aliasing
};

/// Tries to prove `first` and `second` disjoint, from `constraints` and from the arguments of all
/// calls of `function`. No operand of their addresses may change between the two accesses.
Separation separate_accesses(EffectAnalysis& effects, const Function& function, const Access& first,
                             const Access& second, const Constraints& constraints,
                             RowBounds row_bounds = RowBounds::ignored);

}  // namespace kappa::source_mapper
