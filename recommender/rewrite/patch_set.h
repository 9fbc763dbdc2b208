// Selects and checks patches that can be applied together. Functions that take a SourceMap are not
// thread-safe.
#pragma once

#include "recommender/hint.h"

namespace kappa::recommender {

/// Whether the proof of each hint's patch still holds once the other is applied.
bool are_compatible(const Hint& first, const Hint& second);

/// Removes the patch from `hint`, and stores `blocker` as the reason.
void withdraw_patch(Hint& hint, std::string blocker);

/// Compiles the sources as each of `sets` would leave them, without changing any source file.
/// Returns the first error of each set, or an empty string.
std::vector<std::string> find_compile_errors(std::span<const std::vector<const Hint*>> sets,
                                             source_mapper::SourceMap& sources);

struct PatchSet {
  std::vector<const Hint*> hints;
  std::vector<Replacement> replacements;
  analysis::Prediction prediction;
};

/// Selects compatible patches from `hints` greedily, the largest gain first. Each must add more
/// than `min_gain` to the combined prediction. The result points into `hints`. It is collective if
/// `predict` is.
PatchSet select_patches(std::span<const std::vector<Hint>> hints, source_mapper::SourceMap& sources,
                        const Predictor& predict, model::Ticks min_gain);

}  // namespace kappa::recommender
