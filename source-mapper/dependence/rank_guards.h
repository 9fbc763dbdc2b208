// Proves that statements run on one rank only.
#pragma once

#include "source-mapper/dependence/invariant_values.h"

namespace kappa::source_mapper {

/// Whether conditions on the world rank restrict `statement` to one rank.
bool runs_on_one_rank(EffectAnalysis& effects, InvariantValues& values, const Statement& statement);

/// Returns null if all output statements are proved to run on one and the same rank, and otherwise
/// the first for which that fails. The program must be closed.
const Statement* find_multi_rank_output(EffectAnalysis& effects, InvariantValues& values);

}  // namespace kappa::source_mapper
