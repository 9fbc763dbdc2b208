// Visits the memory accesses of a statement and its callees. Each address is translated into the
// statement's stack frame, and comes with the constraints of the enclosing loops and conditions.
#pragma once

#include "source-mapper/dependence/effects.h"
#include "source-mapper/dependence/polynomial.h"

namespace kappa::source_mapper {

struct ResolvedAccess {
  AccessSite site;
  /// A value that may change while the root statement runs is inexact here, unless it is the symbol
  /// of one of the ranges in `constraints`.
  Access access;
  const Constraints& constraints;
  /// The critical or atomic directive that encloses the access, also across calls, or null.
  const Statement* exclusion;
};

/// Calls `visit` for each access of `root` that `is_relevant` accepts, until `visit` returns false.
/// `constraints` must hold throughout `root`, and the symbols of their ranges must not change
/// during an access.
void walk_accesses(EffectAnalysis& effects, const Statement& root, const Constraints& constraints,
                   const std::function<bool(const AccessSite&)>& is_relevant,
                   const std::function<bool(const ResolvedAccess&)>& visit);

}  // namespace kappa::source_mapper
