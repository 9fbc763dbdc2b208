// The waits for child processes. A child that a signal ends cannot report that itself.
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "recorder/preload/next_symbol.h"
#include "recorder/preload/posix/blocking_calls.h"
#include "recorder/preload/unobserved_work.h"

namespace kappa::recorder {
namespace {

constinit std::atomic<bool> has_sent_sigkill;
constinit std::atomic<Word> reaped_cpu_ns;    // of all children so far
constinit std::atomic<Word> signaled_cpu_ns;  // of those that a signal ended

Word read_children_cpu_ns() {
  rusage usage{};
  invoke_syscall(SYS_getrusage, RUSAGE_CHILDREN, &usage);
  return static_cast<Word>((usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000'000 +
                           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000);
}

/// `signal` ended the child that was reaped last, or is 0. Async-signal-safe.
void record_child_exit(int signal) {
  ProcessState* state = process.state;
  if (state == nullptr) return;
  const ErrnoGuard errno_guard;
  const Word total_ns = read_children_cpu_ns();
  const Word child_ns = total_ns - std::min(total_ns, reaped_cpu_ns.exchange(total_ns));
  if (signal == 0) return;
  static constexpr std::array crash_signals{SIGSEGV, SIGBUS, SIGABRT, SIGFPE,
                                            SIGILL,  SIGSYS, SIGXCPU, SIGXFSZ};
  if (std::ranges::contains(crash_signals, signal) || (signal == SIGKILL && !has_sent_sigkill)) {
    state->child_signal = static_cast<std::uint8_t>(signal);
  } else if (is_duration_significant(signaled_cpu_ns += child_ns, *state)) {
    state->has_unrecorded_child = true;  // the program ended a worker on purpose
  }
}

void record_wait_status(int status) {
  record_child_exit(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}

/// The `status` argument of a wait, with a substitute if the caller has passed null.
class StatusBuffer {
 public:
  explicit StatusBuffer(int* status) : status_{status != nullptr ? status : &substitute_} {}
  StatusBuffer(const StatusBuffer&) = delete;

  int* get_address() { return status_; }
  /// Records the status if `child`, the result of the wait, is a process id. Returns `child`.
  pid_t record_child(pid_t child) const {
    if (child > 0) record_wait_status(*status_);
    return child;
  }

 private:
  int substitute_ = 0;
  int* status_;
};

}  // namespace

KAPPA_LIBC_SYMBOL(wait)
KAPPA_ENTRY pid_t wait(int* status) {
  StatusBuffer buffer{status};
  return buffer.record_child(call_blocking(KAPPA_CALLER, KAPPA_LIBC(wait), buffer.get_address()));
}
KAPPA_LIBC_SYMBOL(waitpid)
KAPPA_ENTRY pid_t waitpid(pid_t pid, int* status, int options) {
  StatusBuffer buffer{status};
  return buffer.record_child(
      call_blocking(KAPPA_CALLER, KAPPA_LIBC(waitpid), pid, buffer.get_address(), options));
}
KAPPA_LIBC_SYMBOL(wait3)
KAPPA_ENTRY pid_t wait3(int* status, int options, rusage* usage) noexcept {
  StatusBuffer buffer{status};
  return buffer.record_child(
      call_blocking(KAPPA_CALLER, KAPPA_LIBC(wait3), buffer.get_address(), options, usage));
}
KAPPA_LIBC_SYMBOL(wait4)
KAPPA_ENTRY pid_t wait4(pid_t pid, int* status, int options, rusage* usage) noexcept {
  StatusBuffer buffer{status};
  return buffer.record_child(
      call_blocking(KAPPA_CALLER, KAPPA_LIBC(wait4), pid, buffer.get_address(), options, usage));
}

KAPPA_LIBC_SYMBOL(waitid)
KAPPA_ENTRY int waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  const int result = call_blocking(KAPPA_CALLER, KAPPA_LIBC(waitid), type, id, info, options);
  if (result == 0 && info != nullptr && info->si_pid != 0) {
    const bool is_signaled = info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED;
    record_child_exit(is_signaled ? info->si_status : 0);
  }
  return result;
}

KAPPA_LIBC_SYMBOL(system)
KAPPA_ENTRY int system(const char* command) {
  const int status = call_blocking(KAPPA_CALLER, KAPPA_LIBC(system), command);
  if (command != nullptr && status != -1) record_wait_status(status);
  return status;
}

KAPPA_LIBC_SYMBOL(kill)
KAPPA_ENTRY int kill(pid_t pid, int signal) noexcept {
  if (signal == SIGKILL) has_sent_sigkill = true;
  return KAPPA_LIBC(kill)(pid, signal);
}
KAPPA_LIBC_SYMBOL(killpg)
KAPPA_ENTRY int killpg(pid_t group, int signal) noexcept {
  if (signal == SIGKILL) has_sent_sigkill = true;
  return KAPPA_LIBC(killpg)(group, signal);
}

}  // namespace kappa::recorder
