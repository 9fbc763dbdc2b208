// The stack on which a thread's samples are taken, so that they use none of the program's stacks.
//
// It is the thread's alternate signal stack while the program has none, and sigaltstack() hides it.
// If the program has one, only the kernel's signal frame goes there.
#pragma once

#include "recorder/format/event_format.h"

namespace kappa::recorder {

/// glibc reserves this signal for thread cancellation. Its functions refuse to handle, block or
/// wait for it, so a program can neither observe nor disturb the samples.
inline constexpr int sample_signal = 32;
inline constexpr Word sample_signal_bit = Word{1} << (sample_signal - 1);

/// Allocates and installs the calling thread's stack for samples. Returns false for lack of memory.
bool create_signal_stack();
void destroy_signal_stack();

/// Calls `function(argument)` on the calling thread's stack for samples. Signals must be blocked.
void run_on_signal_stack(void (*function)(void*), void* argument);

}  // namespace kappa::recorder
