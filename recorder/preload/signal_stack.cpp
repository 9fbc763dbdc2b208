#include "recorder/preload/signal_stack.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "recorder/preload/next_symbol.h"
#include "recorder/preload/thread.h"

extern "C" [[gnu::visibility("hidden")]] void kappa_call_on_stack(void* argument,
                                                                  void (*function)(void*),
                                                                  void* stack_end);
asm(".pushsection .text\n"
    ".type kappa_call_on_stack, @function\n"
    "kappa_call_on_stack:\n"
    ".cfi_startproc\n"
    "push %rbp\n"
    ".cfi_def_cfa_offset 16\n"
    ".cfi_offset %rbp, -16\n"
    "mov %rsp, %rbp\n"
    ".cfi_def_cfa_register %rbp\n"
    "mov %rdx, %rsp\n"
    "call *%rsi\n"
    "leave\n"
    ".cfi_def_cfa %rsp, 8\n"
    "ret\n"
    ".cfi_endproc\n"
    ".popsection");

namespace kappa::recorder {
namespace {

constexpr std::size_t guard_size = 4096;

struct SignalStacks {
  stack_t recorder;  // `ss_sp` is null if the thread is not sampled
  stack_t program;   // what sigaltstack() reports while `recorder` is installed
};
__thread SignalStacks stacks __attribute__((tls_model("initial-exec")));

/// Returns the size that holds one signal frame and the sample handler's first frames.
std::size_t get_min_stack_size() {
  // The frame is larger only for a process that uses AMX, whose stacks the kernel checks itself.
  constexpr std::size_t avx512_frame_size = 3632, min_signal_stack_size_type = 51;
  const ErrnoGuard errno_guard;
  const std::size_t frame_size = getauxval(min_signal_stack_size_type);
  return (frame_size != 0 ? std::min(frame_size, avx512_frame_size) : avx512_frame_size) + 512;
}

/// Installs the recorder's stack, unless the program has one that a sample fits on.
void select_signal_stack() {
  invoke_syscall(SYS_sigaltstack, nullptr, &stacks.program);
  if ((stacks.program.ss_flags & SS_DISABLE) != 0 ||
      stacks.program.ss_size < get_min_stack_size()) {
    invoke_syscall(SYS_sigaltstack, &stacks.recorder, nullptr);
  }
}

}  // namespace

bool create_signal_stack() {
  // The program's SA_ONSTACK handlers run here too, in place of the thread's stack.
  const std::size_t max_size = std::size_t{gettid() == getpid() ? 8192U : 256U} << 10;
  const std::size_t size =
      std::clamp<std::size_t>(tls_state.stack_end - tls_state.stack_begin, 64 << 10, max_size) /
      4096 * 4096;
  auto* const memory = static_cast<std::byte*>(reserve_memory(guard_size + size));
  if (memory == nullptr) return false;
  invoke_syscall(SYS_mprotect, memory, guard_size, PROT_NONE);
  stacks.recorder = {memory + guard_size, 0, size};
  select_signal_stack();
  return true;
}

void destroy_signal_stack() {
  if (stacks.recorder.ss_sp == nullptr) return;
  stack_t current{};
  invoke_syscall(SYS_sigaltstack, nullptr, &current);
  if (current.ss_sp == stacks.recorder.ss_sp &&
      invoke_syscall(SYS_sigaltstack, &stacks.program, nullptr) != 0) {
    return;
  }
  release_memory(static_cast<std::byte*>(stacks.recorder.ss_sp) - guard_size,
                 guard_size + stacks.recorder.ss_size);
  stacks.recorder = {};
}

void run_on_signal_stack(void (*function)(void*), void* argument) {
  const auto begin = reinterpret_cast<Word>(stacks.recorder.ss_sp);
  if (begin == 0) return;
  if (KAPPA_FRAME_END - begin < stacks.recorder.ss_size) return function(argument);
  kappa_call_on_stack(argument, function, reinterpret_cast<void*>(begin + stacks.recorder.ss_size));
}

KAPPA_LIBC_SYMBOL(sigaltstack)
KAPPA_ENTRY int sigaltstack(const stack_t* stack, stack_t* previous) noexcept {
  if (stacks.recorder.ss_sp == nullptr) return KAPPA_LIBC(sigaltstack)(stack, previous);
  const SignalBlocker blocker;
  const int result = KAPPA_LIBC(sigaltstack)(stack, previous);
  if (result != 0) return result;
  if (previous != nullptr && previous->ss_sp == stacks.recorder.ss_sp) {
    const bool is_in_use = (previous->ss_flags & SS_ONSTACK) != 0;
    *previous = stacks.program;
    if (is_in_use && previous->ss_sp != nullptr) previous->ss_flags |= SS_ONSTACK;
  }
  if (stack != nullptr) select_signal_stack();
  return 0;
}

// A handler on the program's alternate stack is not sampled, since that stack may hold only one
// signal frame. One with SA_NODEFER is an exception: it may leave by longjmp() and never restore
// the mask.
KAPPA_LIBC_SYMBOL(sigaction)
KAPPA_ENTRY int sigaction(int number, const struct sigaction* action,
                          struct sigaction* previous) noexcept {
  struct sigaction adjusted{};
  if (action != nullptr && (action->sa_flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK) {
    adjusted = *action;
    adjusted.sa_mask.__val[0] |= sample_signal_bit;
    action = &adjusted;
  }
  const int result = KAPPA_LIBC(sigaction)(number, action, previous);
  if (result == 0 && previous != nullptr && (previous->sa_flags & SA_ONSTACK) != 0) {
    previous->sa_mask.__val[0] &= ~sample_signal_bit;
  }
  return result;
}

}  // namespace kappa::recorder
