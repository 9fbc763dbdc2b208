// Builds many versions of random programs into one executable, and runs them.
#pragma once

#include <span>

#include "tests/recommender/random/generator.h"

namespace kappa::recommender::random_programs {

struct Version {
  const RandomProgram* program = nullptr;
  std::string text;  // the program's own, or with a patch
};

struct Outcome {
  std::string checksums;  // one line for each input and each rank or thread count
  std::string error;      // the first compiler error, crash, deadlock or misuse of a buffer
};

/// Returns an outcome for each of `versions`, which must all be of `paradigm`.
/// Throws std::runtime_error on a failure that is no version's.
std::vector<Outcome> run_batch(Paradigm paradigm, std::span<const Version> versions);

}  // namespace kappa::recommender::random_programs
