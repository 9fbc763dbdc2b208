// The grammar of the random programs. Every program that it derives is valid, free of data races
// and deadlocks, and deterministic for a given input, rank count and thread count.
#pragma once

#include "tests/recommender/random/grammar.h"

namespace kappa::recommender::random_programs {

enum class Paradigm { mpi, openmp };

/// Draws three buffer families, which share no memory, and defines for each family K:
/// - `$K_pointer`, an expression that points to `n` unsigned values;
/// - `$K_message`, the buffer, count and datatype arguments for `n` unsigned values;
/// - `$K_statement`, which accesses no other family, and `$K_work`, up to two of those.
/// `$pointer`, `$message`, `$statement` and `$work` are the same for any family.
void add_buffer_rules(Grammar& grammar, std::mt19937& random, Dialect dialect, Paradigm paradigm);

/// Define `$phase`: statements for the body of the loop over `step` in main().
void add_mpi_rules(Grammar& grammar);
void add_openmp_rules(Grammar& grammar);

/// Ends the lines of two consecutive calls that take part in the same collective instance.
inline constexpr const char* same_instance_comment = "// same instance";

}  // namespace kappa::recommender::random_programs
