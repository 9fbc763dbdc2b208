// Tests whether a statement accesses given memory, with the precision of array sections.
#pragma once

#include "source-mapper/dependence/effects.h"
#include "source-mapper/dependence/polynomial.h"

namespace kappa::source_mapper {

struct Conflict {
  AccessSite site;
  bool is_definite = false;  // both name the same array; if false, a pointer only may alias it
};

/// The first access of `statement` or its callees that may overlap `memory`, where at least one of
/// the two writes. The operands of `memory` must be in the statement's frame and unchanged by it.
std::optional<Conflict> find_conflict(EffectAnalysis& effects, const Statement& statement,
                                      const Access& memory, const Constraints& constraints = {});

/// Whether two accesses that `function` makes may overlap, if no operand changes between them.
bool may_overlap(EffectAnalysis& effects, const Function& function, const Access& first,
                 const Access& second);

}  // namespace kappa::source_mapper
