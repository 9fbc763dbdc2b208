// Applies the descriptions of the C, C++, POSIX and OpenMP libraries to calls in the IR.
#pragma once

#include "source-mapper/ir/program.h"

namespace kappa::source_mapper {

/// Adds the accesses, value flows and side effects of the library call `call` to `statement`, which
/// contains it. A function with no description is marked as unknown code.
void describe_library_call(Call& call, Statement& statement, Terms& terms);

/// Adds the effects of a call that may do anything with its arguments.
void describe_unknown_call(Call& call, Statement& statement, Terms& terms);

}  // namespace kappa::source_mapper
