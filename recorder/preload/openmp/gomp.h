// libgomp has no tool interface, so the recorder interposes its entry points.
#pragma once

#include "recorder/preload/openmp/teams.h"

namespace kappa::recorder {

/// Claims the calling thread if it is in a recorded team of the libgomp that `KAPPA_GOMP` has just
/// selected. LLVM's runtime exports the same entry points, but is recorded through OMPT.
inline Thread* claim_member() { return claim_team_member(runtime_selection.last); }

/// Returns the Node::address for the start of `function`.
inline Word get_entry_address(void (*function)(void*)) {
  return reinterpret_cast<Word>(function) | entry_flag;
}

/// A stack address above all frames of the user code that the enclosing function calls.
#define KAPPA_STACK_LIMIT reinterpret_cast<Word>(__builtin_frame_address(0))

}  // namespace kappa::recorder
