// Keeps a patch only if its proof holds in every build of every program that compiles its text.
#pragma once

#include "recommender/hint.h"

namespace kappa::recommender {

/// Generates the hints of the findings at `finding_indices` for another build, `sources`.
using HintGenerator = std::function<std::vector<std::vector<Hint>>(
    source_mapper::SourceMap& sources, std::span<const std::size_t> finding_indices)>;

/// `hints` holds the hints of each finding, proved on `sources`. Each patch among them is withdrawn
/// unless `generate` gives the same edit for all other configurations and programs.
void check_other_builds(std::span<std::vector<Hint>> hints, source_mapper::SourceMap& sources,
                        const HintGenerator& generate);

}  // namespace kappa::recommender
