// A stack unwinder for x86-64 that uses the binary's .eh_frame tables.
//
// libgcc's unwinder crashes on the wrong tables of hand-written numerical kernels, and general
// unwinders cost more than the overhead budget of a recorded call.
#pragma once

#include <ucontext.h>

#include <atomic>
#include <span>

#include "recorder/format/event_format.h"

namespace kappa::recorder {

struct Registers {
  Word pc, sp, fp;
};

/// An address above the current function's locals, and not above its caller's stack pointer.
#define KAPPA_FRAME_END reinterpret_cast<::kappa::recorder::Word>(__builtin_dwarf_cfa())

/// The registers of the function that called this one. It must be expanded in the entry point
/// itself.
#define KAPPA_CALLER                                                        \
  ::kappa::recorder::get_caller(__builtin_frame_address(0), []() -> auto& { \
    static constinit std::atomic<std::int32_t> frame_offset;                \
    return frame_offset;                                                    \
  }())

/// The distance from the frame pointer to the caller's stack pointer in an ordinary frame.
inline constexpr std::int32_t ordinary_frame_offset = 16;

/// Returns the stack pointer of its caller's caller, given its caller's frame pointer.
/// `frame_offset` caches the offset from the unwind table, and starts as 0.
[[gnu::visibility("default"), gnu::noinline]] Word find_caller_sp(
    Word fp, std::atomic<std::int32_t>& frame_offset);

// If a function has over-aligned locals and passes arguments on the stack, GCC realigns the stack
// before it sets the frame pointer. Only the unwind table then leads to the caller's stack pointer:
// even __builtin_dwarf_cfa() is wrong.
[[gnu::always_inline]] inline Registers get_caller(const void* frame,
                                                   std::atomic<std::int32_t>& frame_offset) {
  const auto* words = static_cast<const Word*>(frame);
  const auto fp = reinterpret_cast<Word>(frame);
  if (frame_offset.load(std::memory_order_relaxed) != ordinary_frame_offset) [[unlikely]] {
    const Word sp = find_caller_sp(fp, frame_offset);
    return {words[1], sp, words[0]};
  }
  return {words[1], fp + ordinary_frame_offset, words[0]};
}

/// The program counter is incremented so that, like a return address, it follows the instruction.
inline Registers get_registers(const mcontext_t& context) {
  return {static_cast<Word>(context.gregs[REG_RIP]) + 1, static_cast<Word>(context.gregs[REG_RSP]),
          static_cast<Word>(context.gregs[REG_RBP])};
}

/// How to recover the caller's registers at one instruction.
struct FrameRule {
  /// `first_register` plus a DWARF register number is a base that only an interrupted frame knows.
  enum class Base : std::uint8_t { sp, fp, none, at_fp, signal_frame, first_register };
  enum class SavedFp : std::uint8_t { no, at_frame, at_fp };

  std::int32_t offset = 0;  // from the base to the caller's stack pointer
  std::int16_t fp_offset = 0;
  Base base = Base::none;
  SavedFp saved_fp = SavedFp::no;

  /// Replaces `registers` by the caller's. Returns false if the caller's frame does not start below
  /// `limit`. Reads only [sp, limit) and the red zone.
  bool unwind_frame(Registers& registers, Word limit) const {
    if (base > Base::fp) [[unlikely]] {
      return unwind_indirect_frame(registers, limit);
    }
    return unwind_to_frame(registers, (base == Base::sp ? registers.sp : registers.fp) + offset,
                           limit);
  }
  /// Like `unwind_frame`, but `frame` is the caller's stack pointer.
  bool unwind_to_frame(Registers& registers, Word frame, Word limit) const {
    if (frame <= registers.sp || frame >= limit) return false;
    // GCC leaves `at_fp` in force after an epilogue has restored the frame pointer, which then
    // points outside the frame.
    if (saved_fp == SavedFp::at_frame ||
        (saved_fp == SavedFp::at_fp && registers.fp >= registers.sp && registers.fp < frame)) {
      const Word slot = (saved_fp == SavedFp::at_frame ? frame : registers.fp) + fp_offset;
      if (!is_readable(slot, registers, limit)) return false;
      registers.fp = load_word(slot);
    }
    registers.pc = load_word(frame - 8);
    registers.sp = frame;
    return true;
  }

 private:
  static Word load_word(Word address) { return *reinterpret_cast<const Word*>(address); }
  static bool is_readable(Word address, const Registers& registers, Word limit) {
    return address >= registers.sp - 128 && address < limit - 7;
  }
  bool unwind_indirect_frame(Registers& registers, Word limit) const {
    if (base == Base::at_fp) {
      const Word slot = registers.fp + offset;
      return is_readable(slot, registers, limit) &&
             unwind_to_frame(registers, load_word(slot), limit);
    }
    if (base != Base::signal_frame || registers.sp + sizeof(ucontext_t) > limit) return false;
    const Registers interrupted =
        get_registers(reinterpret_cast<ucontext_t*>(registers.sp)->uc_mcontext);
    if (interrupted.sp <= registers.sp || interrupted.sp >= limit) return false;
    registers = interrupted;
    return true;
  }
};

/// Returns the rule for the instruction before `return_address`, with the base `none` if the unwind
/// table has no supported rule.
FrameRule find_frame_rule(Word return_address);

/// Stores the program counters of the stack that `context` interrupted in `frames`, innermost
/// first, up to the stack address `limit`. Returns their number. Async-signal-safe.
std::size_t unwind_context(const mcontext_t& context, Word limit, std::span<Word> frames);

}  // namespace kappa::recorder
