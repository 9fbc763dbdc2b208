// A loop that yields the processor between failed polls is waiting, not computing.
#include <sched.h>
#include <sys/syscall.h>

#include "recorder/preload/next_symbol.h"
#include "recorder/preload/thread.h"

namespace kappa::recorder {

namespace {

/// A lookup of the C library's definition would take the loader's lock, in threads that spin while
/// another holds it. The system call cannot fail.
void yield_processor() {
  long result = SYS_sched_yield;
  asm volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
}

}  // namespace

KAPPA_ENTRY int sched_yield() noexcept {
  Thread* thread = claim_thread();
  const Word begin = thread != nullptr ? read_ticks() : 0;
  const bool follows_poll =
      thread != nullptr && thread->log.can_extend_polls(begin, process.max_poll_gap);
  if (thread != nullptr && !follows_poll) set_busy(false);
  yield_processor();
  if (follows_poll) {
    thread->log.extend_polls(begin, read_ticks());
    set_busy(false);
  }
  return 0;
}

}  // namespace kappa::recorder
