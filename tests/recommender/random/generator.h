// Generates a complete program from a seed.
#pragma once

#include "tests/recommender/random/rules.h"

namespace kappa::recommender::random_programs {

/// Takes the arguments `n` and `slow_index`, and prints one checksum on each rank.
struct RandomProgram {
  unsigned seed = 0;
  Paradigm paradigm = Paradigm::mpi;
  Dialect dialect = Dialect::c;
  std::string text;
  std::vector<std::string> declared_names;  // includes every name at file scope but `main`

  std::string get_file_name() const { return dialect == Dialect::c ? "main.c" : "main.cpp"; }
};

RandomProgram generate_program(unsigned seed);

}  // namespace kappa::recommender::random_programs
