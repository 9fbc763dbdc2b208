// Makes the program's lookups of MPI symbols behave as without the recorder: a weak reference or
// dlsym finds no routine that its libraries lack. A routine that dlsym finds through a library
// handle is recorded like any other.
#pragma once

#include <cstddef>

namespace kappa::recorder {

/// Sets to null each weak reference that is bound to a stub with no definition behind it, in the
/// objects that were loaded since the last call.
void clear_weak_mpi_references();
/// Returns whether `clear_weak_mpi_references` has cleared a reference to stub `index`.
bool was_referenced_weakly(std::size_t index);

}  // namespace kappa::recorder
