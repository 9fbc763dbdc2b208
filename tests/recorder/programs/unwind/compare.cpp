// Compares the recorder's unwinder with libunwind: at every instruction, as for a sample, and in
// entry points, as for a recorded call.
#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "recorder/preload/frame_rule.h"

namespace {

using namespace kappa::recorder;

struct Stack {
  std::array<Word, 64> frames{};
  std::size_t size = 0;
};

constexpr Word no_limit = Word{1} << 47;
Word signal_return_address = 0;  // of the C library's 9 bytes of code
long sample_count = 0, call_count = 0, mismatch_count = 0;

// The compiler's builtins for the flags move the stack pointer without an unwind table entry.
extern "C" bool set_single_step(bool is_enabled);
asm(R"(.text
set_single_step:
  .cfi_startproc
  pushfq
  .cfi_adjust_cfa_offset 8
  btrq $8, (%rsp)
  setc %al
  or %dil, 1(%rsp)
  popfq
  .cfi_adjust_cfa_offset -8
  ret
  .cfi_endproc)");

/// The recorder increments the program counter of an interrupted frame, so this does too.
Stack unwind_with_libunwind(unw_cursor_t& cursor, bool is_interrupted) {
  Stack stack;
  do {
    unw_word_t pc = 0;
    unw_get_reg(&cursor, UNW_REG_IP, &pc);
    stack.frames[stack.size++] = pc + (is_interrupted ? 1 : 0);
    is_interrupted = pc - signal_return_address < 9;
  } while (stack.size < stack.frames.size() && unw_step(&cursor) > 0);
  return stack;
}

void compare_stacks(const Stack& actual, const Stack& expected) {
  if (actual.size == expected.size && actual.frames == expected.frames) return;
  if (++mismatch_count > 5) return;
  for (const Stack* stack : {&actual, &expected}) {
    std::fputs(stack == &actual ? "actual:  " : "expected:", stderr);
    for (std::size_t index = 0; index < stack->size; ++index) {
      std::fprintf(stderr, " %lx", stack->frames[index]);
    }
    std::fputs("\n", stderr);
  }
}

void compare_sample(int /*number*/, siginfo_t* /*cause*/, void* erased) {
  auto* context = static_cast<ucontext_t*>(erased);
  Stack actual;
  actual.size = unwind_context(context->uc_mcontext, no_limit, actual.frames);
  static Stack expected;
  const FrameRule rule = find_frame_rule(actual.frames[0]);
  if (rule.saved_fp == FrameRule::SavedFp::at_fp && rule.base != FrameRule::Base::at_fp) {
    // GCC's table misleads libunwind in the epilogue of a realigned frame. The callers are those of
    // the previous instruction.
    expected.frames[0] = actual.frames[0];
  } else {
    unw_cursor_t cursor;
    unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME);
    expected = unwind_with_libunwind(cursor, true);
  }
  compare_stacks(actual, expected);
  ++sample_count;
}

[[gnu::noinline]] void compare_call(Registers caller) {
  const bool was_stepping = set_single_step(false);
  Stack actual;
  do {
    actual.frames[actual.size++] = caller.pc;
  } while (actual.size < actual.frames.size() && find_frame_rule(caller.pc).unwind_frame(caller, no_limit));
  unw_context_t context;
  unw_cursor_t cursor;
  unw_getcontext(&context);
  unw_init_local(&cursor, &context);
  unw_step(&cursor);  // to the entry point
  unw_step(&cursor);
  compare_stacks(actual, unwind_with_libunwind(cursor, false));
  ++call_count;
  set_single_step(was_stepping);
}

}  // namespace

extern "C" {

void compare_plain_entry() {
  compare_call(KAPPA_CALLER);
  asm volatile("");  // no tail call
}

// Like GOMP_task(), it has arguments on the stack and an over-aligned local.
void compare_realigned_entry(long, long, long, long, long, long, long seventh, long eighth) {
  alignas(64) std::array<long, 64> block{seventh, eighth};
  compare_call(KAPPA_CALLER);
  void (*volatile forward)(long, long, long, long, long, long, long*, long) =
      [](long, long, long, long, long, long, long*, long) {};
  forward(0, 0, 0, 0, 0, 0, block.data(), eighth);
}

void begin_comparison() {
  struct sigaction action{};
  action.sa_sigaction = compare_sample;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);
  sigaction(SIGTRAP, nullptr, &action);
  signal_return_address = reinterpret_cast<Word>(action.sa_restorer);
  set_single_step(true);
}

int end_comparison() {
  set_single_step(false);
  std::printf("%ld samples, %ld calls, %ld mismatches\n", sample_count, call_count, mismatch_count);
  return mismatch_count == 0 && sample_count > 1000 && call_count > 10 ? 0 : 1;
}
}
