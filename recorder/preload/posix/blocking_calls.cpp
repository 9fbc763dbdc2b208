#include "recorder/preload/posix/blocking_calls.h"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>

#include <algorithm>
#include <cstdarg>

#include "recorder/preload/next_symbol.h"
#include "recorder/preload/openmp/locks.h"
#include "recorder/preload/signal_stack.h"

namespace kappa::recorder {

BlockingVisit::BlockingVisit(Thread& thread, Registers caller)
    : thread_{thread},
      node_{thread.find_call_node(caller, Call::blocked)},
      begin_{read_ticks()},
      polling_start_ticks_{thread.get_position().polling_start_ticks} {
  thread.sync_pause_state(begin_);
  thread.open_scope(node_, begin_);
  tls_state.has_missed_sample = false;
  set_open_call(thread, this, caller, false);
}

BlockingVisit::~BlockingVisit() {
  tls_state.open_call.frame_address = 0;
  const Word end = read_ticks();
  thread_.close_scope(end);
  if (end - begin_ > process.max_poll_gap) {
    thread_.log.write_event_at(begin_, RecordKind::enter, node_);
    thread_.log.write_event_at(end, RecordKind::leave);
  } else {
    thread_.get_position().polling_start_ticks = polling_start_ticks_;
    if (tls_state.has_missed_sample && !thread_.log.can_extend_polls(end, process.max_poll_gap)) {
      thread_.log.write_event_at(end, RecordKind::sample, node_);
    }
  }
  set_busy(false);
}

namespace {

using AnyFunction = Word(Word, Word, Word, Word, Word, Word);

template <class... Arguments>
Word call_sleeping(Registers caller, AnyFunction* function, Arguments... arguments) {
  Thread* thread = claim_thread(caller.sp);
  if (thread == nullptr) return function(arguments...);
  const Visit visit{*thread, caller, Call::sleep};
  const SamplingPause sampling_pause;
  return function(arguments...);
}

bool is_input_empty(Word stream) {
  return stream != 0 && get_buffered_input(*reinterpret_cast<const FILE*>(stream)) == 0;
}

bool is_semaphore_zero(Word semaphore) {
  int value = 0;
  sem_getvalue(reinterpret_cast<sem_t*>(semaphore), &value);
  return value <= 0;
}

/// Records a wait for another thread, or a call that ends one. In a process with one thread, the
/// partner is outside the process, so the call is an ordinary blocking one.
template <class Function, class... Arguments>
auto call_synchronising(Registers caller, Call call, Function* function, Arguments... arguments) {
  if (!is_program_multithreaded) return call_blocking(caller, function, arguments...);
  Thread* thread = is_in_llvm_runtime(caller.pc) ? nullptr : claim_thread(caller.sp);
  if (thread == nullptr) return function(arguments...);
  const Visit visit{*thread, caller, call};
  return function(arguments...);
}

template <class... Arguments>
Word wait_for_semaphore(Registers caller, AnyFunction* function, Word semaphore,
                        Arguments... arguments) {
  if (tls_state.thread == nullptr || !is_semaphore_zero(semaphore))
    return function(semaphore, arguments...);
  track_lock(semaphore);
  return call_synchronising(caller, Call::sem_wait, function, semaphore, arguments...);
}

using ScanFunction = int(FILE*, const char*, va_list);

int scan_stream(Registers caller, ScanFunction* scan, FILE* stream, const char* format,
                va_list arguments) {
  // Each conversion leaves the delimiter that follows it in the buffer.
  return get_buffered_input(*stream) > 2 ? scan(stream, format, arguments)
                                         : call_blocking(caller, scan, stream, format, arguments);
}

}  // namespace

// The wrappers get their symbols from assembler labels, so that one signature serves for all.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define KAPPA_WRAPPER(name, body)                                          \
  KAPPA_LIBC_SYMBOL(name)                                                  \
  KAPPA_ENTRY AnyFunction kappa_wrap_##name asm(#name);                    \
  Word kappa_wrap_##name(Word a, Word b, Word c, Word d, Word e, Word f) { \
    AnyFunction* const next = KAPPA_LIBC_AS(AnyFunction, name);            \
    return body;                                                           \
  }
#define KAPPA_BLOCKING_IF(name, condition)                                              \
  KAPPA_WRAPPER(name, (condition) ? call_blocking(KAPPA_CALLER, next, a, b, c, d, e, f) \
                                  : next(a, b, c, d, e, f))
#define KAPPA_BLOCKING(name) \
  KAPPA_WRAPPER(name, call_blocking(KAPPA_CALLER, next, a, b, c, d, e, f))
#define KAPPA_SLEEP_IF(name, condition)                                                 \
  KAPPA_WRAPPER(name, (condition) ? call_sleeping(KAPPA_CALLER, next, a, b, c, d, e, f) \
                                  : call_blocking(KAPPA_CALLER, next, a, b, c, d, e, f))
#define KAPPA_SEMAPHORE_WAIT(name) \
  KAPPA_WRAPPER(name, wait_for_semaphore(KAPPA_CALLER, next, a, b, c, d, e, f))
#include "recorder/preload/posix/blocking_calls.def"

#define KAPPA_SCAN(prefix)                                                                    \
  KAPPA_LIBC_SYMBOL(prefix##vfscanf)                                                          \
  KAPPA_ENTRY int kappa_wrap_##prefix##fscanf(FILE*, const char*, ...) asm(#prefix "fscanf"); \
  KAPPA_ENTRY int kappa_wrap_##prefix##scanf(const char*, ...) asm(#prefix "scanf");          \
  int kappa_wrap_##prefix##fscanf(FILE* stream, const char* format, ...) {                    \
    KAPPA_SCAN_BODY(prefix, stream)                                                           \
  }                                                                                           \
  int kappa_wrap_##prefix##scanf(const char* format, ...) { KAPPA_SCAN_BODY(prefix, stdin) }
#define KAPPA_SCAN_BODY(prefix, stream)                                                      \
  va_list arguments;                                                                         \
  va_start(arguments, format);                                                               \
  const int result = scan_stream(KAPPA_CALLER, KAPPA_LIBC_AS(ScanFunction, prefix##vfscanf), \
                                 stream, format, arguments);                                 \
  va_end(arguments);                                                                         \
  return result;
KAPPA_SCAN(__isoc99_)
#if __GLIBC_PREREQ(2, 38)
KAPPA_SCAN(__isoc23_)
#endif
// NOLINTEND(bugprone-reserved-identifier)

KAPPA_LIBC_SYMBOL(sem_post)
KAPPA_ENTRY int sem_post(sem_t* semaphore) noexcept {
  const auto next = KAPPA_LIBC(sem_post);
  const bool has_had_waiter = find_lock(reinterpret_cast<Word>(semaphore)) != nullptr;
  return has_had_waiter ? call_synchronising(KAPPA_CALLER, Call::sem_post, next, semaphore)
                        : next(semaphore);
}

// std::future, std::atomic::wait, std::barrier and std::counting_semaphore block through this.
using SyscallFunction = long(long, Word, Word, Word, Word, Word, Word);
KAPPA_LIBC_SYMBOL(syscall)
KAPPA_ENTRY SyscallFunction kappa_wrap_syscall asm("syscall");
long kappa_wrap_syscall(long number, Word a, Word b, Word c, Word d, Word e, Word f) {
  SyscallFunction* const next = KAPPA_LIBC_AS(SyscallFunction, syscall);
  if (number == SYS_rt_sigaction && get_low_half(a) == sample_signal) {
    const SignalBlocker blocker;
    const long result = next(number, a, b, c, d, e, f);
    restore_sample_handler();
    return result;
  }
  if (number == SYS_fork ||
      (number == SYS_clone && (a & (CLONE_VM | CLONE_SETTLS)) == 0 && b == 0)) {
    const long child = next(number, a, b, c, d, e, f);
    if (child == 0) disable_recording_in_child();
    return child;
  }
  // These return twice or never, restrict the system calls that may follow, or are always brief.
  static constexpr std::array<long, 10> unrecorded{
      SYS_clone,      435 /* clone3 */, SYS_vfork,    SYS_rt_sigreturn, SYS_exit,
      SYS_exit_group, SYS_execve,       SYS_execveat, SYS_seccomp,      SYS_gettid};
  if (tls_state.thread == nullptr || tls_state.is_busy ||
      std::ranges::contains(unrecorded, number)) {
    return next(number, a, b, c, d, e, f);
  }
  if (number == SYS_futex) {
    const int operation = static_cast<int>(b) & FUTEX_CMD_MASK;
    const bool is_wait = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    if (is_wait || operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET) {
      return call_synchronising(KAPPA_CALLER, is_wait ? Call::futex_wait : Call::futex_wake, next,
                                number, a, b, c, d, e, f);
    }
  }
  return call_blocking(KAPPA_CALLER, next, number, a, b, c, d, e, f);
}

}  // namespace kappa::recorder
