// The timer counts the thread's own processor time, so it never fires while the thread is blocked.
#include "recorder/preload/sampling.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/utsname.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "recorder/preload/next_symbol.h"
#include "recorder/preload/signal_stack.h"
#include "recorder/preload/thread.h"

// The return from a handler. Unwinders recognise a signal frame by exactly these instructions, if
// they have no unwind table entry.
extern "C" [[gnu::visibility("hidden")]] void kappa_return_from_signal();
asm(".pushsection .text\n"
    "nop\n"
    ".type kappa_return_from_signal, @function\n"
    "kappa_return_from_signal:\n"
    "movq $15, %rax\n"
    "syscall\n"
    ".popsection");

namespace kappa::recorder {
namespace {

/// The kernel's `struct sigaction`. glibc's sigaction() refuses `sample_signal`.
struct KernelAction {
  using Handler = void(int, siginfo_t*, void*);
  Handler* handler;
  Word flags;
  void (*restorer)();
  Word mask;
};

constinit std::atomic<KernelAction::Handler*> chained_handler = nullptr;
constinit std::atomic<bool> is_handler_installed = false;

struct Timer {
  int id;
  bool exists;
};
__thread Timer timer __attribute__((tls_model("initial-exec")));

void handle_signal(int number, siginfo_t* cause, void* erased_context) {
  auto* const context = static_cast<ucontext_t*>(erased_context);
  if (cause->si_code != SI_TIMER) {
    KernelAction::Handler* handler = chained_handler;
    if (handler == nullptr) return;
    // A cancelled thread does not return here, so it gets the mask that glibc would have set.
    const Word mask = context->uc_sigmask.__val[0] | sample_signal_bit;
    invoke_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
    return handler(number, cause, context);
  }
  run_on_signal_stack(
      [](void* interrupted) {
        const mcontext_t& registers = static_cast<ucontext_t*>(interrupted)->uc_mcontext;
        const ErrnoGuard errno_guard;
        if (Thread* thread = claim_thread(get_registers(registers).sp)) {
          thread->take_sample(registers);
          set_busy(false);
        } else {
          tls_state.has_missed_sample = true;
        }
      },
      context);
}

void install_handler() {
  constexpr Word restorer_flag = 0x0400'0000;
  const KernelAction action{handle_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK | restorer_flag,
                            kappa_return_from_signal, ~Word{0}};
  KernelAction previous{};
  invoke_syscall(SYS_rt_sigaction, sample_signal, nullptr, &previous, sizeof(Word));
  if (previous.handler == handle_signal) return;
  const bool is_function =
      reinterpret_cast<Word>(previous.handler) > reinterpret_cast<Word>(SIG_IGN);
  if (is_function) chained_handler = previous.handler;
  invoke_syscall(SYS_rt_sigaction, sample_signal, &action, nullptr, sizeof(Word));
}

/// Returns false if the process must not be sampled.
bool prepare_process() {
  const DlerrorGuard dlerror_guard;
  // ThreadSanitizer cannot run its interceptors in a handler that it does not know.
  const bool has_thread_sanitizer = dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr;
  if (has_thread_sanitizer) return false;
  // Later kernels expire processor-time timers only on the return to user mode.
  utsname kernel{};
  SamplingPause::is_needed = uname(&kernel) != 0 || std::strtol(kernel.release, nullptr, 10) < 6;
  install_handler();
  is_handler_installed = true;
  return true;
}

}  // namespace

void start_sampling() {
  const Word period_ns = process.settings.sample_period_ns;
  if (period_ns == 0) return;
  static const bool is_prepared = prepare_process();
  if (!is_prepared || !create_signal_stack()) return;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = sample_signal;
  event._sigev_un._tid = gettid();
  timer.exists = invoke_syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer.id) == 0;
  const timespec interval{static_cast<time_t>(period_ns / 1'000'000'000),
                          static_cast<long>(period_ns % 1'000'000'000)};
  const itimerspec schedule{interval, interval};
  if (timer.exists) invoke_syscall(SYS_timer_settime, timer.id, 0, &schedule, nullptr);
}

void stop_sampling() {
  // The child of a fork() inherits no timer.
  if (timer.exists && process.state != nullptr) invoke_syscall(SYS_timer_delete, timer.id);
  timer.exists = false;
  destroy_signal_stack();
  restore_sample_handler();  // pthread_cancel() may not have returned to its wrapper
}

void restore_sample_handler() {
  if (is_handler_installed && process.state != nullptr) install_handler();
}

void SamplingPause::set_timer(const itimerspec& schedule, itimerspec* previous) {
  if (timer.exists && process.state != nullptr) {
    invoke_syscall(SYS_timer_settime, timer.id, 0, &schedule, previous);
  }
}

// glibc installs its handler at the first cancellation. It ignores a timer's signal.
KAPPA_ENTRY int pthread_cancel(pthread_t thread) {
  const int result = KAPPA_NEXT(pthread_cancel)(thread);
  restore_sample_handler();
  return result;
}

}  // namespace kappa::recorder
