// C library calls that may block. They get no region, so their time is attributed to the caller.
#pragma once

#include <cstdio>

#include "recorder/preload/openmp/teams.h"
#include "recorder/preload/sampling.h"

namespace kappa::recorder {

/// The scope of a blocking call by a claimed thread. Watchers see it while it lasts, but it is
/// logged only if it takes longer than `max_poll_gap`.
class BlockingVisit {
 public:
  BlockingVisit(Thread& thread, Registers caller);
  BlockingVisit(const BlockingVisit&) = delete;
  ~BlockingVisit();

 private:
  Thread& thread_;
  std::uint32_t node_;
  Word begin_;
  Word polling_start_ticks_;
  SamplingPause sampling_pause_;
};

/// Returns `function(arguments...)`, called inside a BlockingVisit if the thread is recorded.
template <class Function, class... Arguments>
auto call_blocking(Registers caller, Function* function, Arguments... arguments) {
  Thread* thread = is_in_llvm_runtime(caller.pc) ? nullptr : claim_thread(caller.sp);
  if (thread == nullptr) return function(arguments...);
  const BlockingVisit visit{*thread, caller};
  return function(arguments...);
}

// These read the pointers that the getc_unlocked() and putc_unlocked() macros use. The stream is
// not locked, so the results are hints.
inline Word get_buffered_input(const FILE& stream) {
  return stream._IO_read_ptr < stream._IO_read_end ? stream._IO_read_end - stream._IO_read_ptr : 0;
}
inline Word get_free_output(const FILE& stream) {
  return stream._IO_write_ptr < stream._IO_write_end ? stream._IO_write_end - stream._IO_write_ptr
                                                     : 0;
}

}  // namespace kappa::recorder
