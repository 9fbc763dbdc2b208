// Values that an edit changes without any access to them: `errno`, the floating-point exception
// flags, and source positions.
#pragma once

#include "recommender/transform_context.h"

namespace kappa::recommender {

/// Blocks an edit at `edited` if the `errno` that its thread has there may be read later.
std::optional<Blocker> check_errno_reads(TransformContext& context,
                                         const source_mapper::Statement& edited);

/// The same, for the thread's floating-point exception flags.
std::optional<Blocker> check_exception_flag_reads(TransformContext& context,
                                                  const source_mapper::Statement& edited);

/// Blocks `replacements` if they change a `__LINE__`, `__COUNTER__` or `std::source_location` that
/// the program uses for more than diagnostics.
std::optional<Blocker> check_source_positions(TransformContext& context,
                                              const std::vector<Replacement>& replacements);

}  // namespace kappa::recommender
