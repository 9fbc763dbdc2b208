// These ways to copy a process run no pthread_atfork() handler. A child that kept its parent's
// record would write to the same mapped files.
#include <sched.h>
#include <unistd.h>

#include <cstdarg>

#include "recorder/preload/next_symbol.h"
#include "recorder/preload/process.h"

namespace kappa::recorder {

#if __GLIBC_PREREQ(2, 34)
KAPPA_LIBC_SYMBOL(_Fork)
KAPPA_ENTRY pid_t _Fork() noexcept {  // NOLINT(bugprone-reserved-identifier)
  const pid_t child = KAPPA_LIBC(_Fork)();
  if (child == 0) disable_recording_in_child();
  return child;
}
#endif

KAPPA_LIBC_SYMBOL(clone)
KAPPA_ENTRY int clone(int (*function)(void*), void* stack, int flags, void* argument,
                      ...) noexcept {
  va_list optional;
  va_start(optional, argument);
  void* const parent_tid = va_arg(optional, void*);
  void* const tls = va_arg(optional, void*);
  void* const child_tid = va_arg(optional, void*);
  va_end(optional);
  struct Start {
    int (*function)(void*);
    void* argument;
  } start{function, argument};
  if (function != nullptr && (flags & (CLONE_VM | CLONE_SETTLS)) == 0) {
    argument = &start;  // the child has its own copy of this frame
    function = [](void* erased) {
      disable_recording_in_child();
      return static_cast<Start*>(erased)->function(static_cast<Start*>(erased)->argument);
    };
  }
  return KAPPA_LIBC(clone)(function, stack, flags, argument, parent_tid, tls, child_tid);
}

}  // namespace kappa::recorder
