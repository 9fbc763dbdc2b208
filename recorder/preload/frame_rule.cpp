// Interprets the call frame instructions of DWARF 5, section 6.4, as .eh_frame holds them.
#include "recorder/preload/frame_rule.h"

#include <dlfcn.h>
#include <dwarf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#ifndef DLFO_EH_SEGMENT_TYPE
struct UnwindBases {
  void *text, *data, *function;
};
extern "C" const void* _Unwind_Find_FDE(void* pc, UnwindBases* bases);
#endif

namespace kappa::recorder {
namespace {

constexpr Word fp_register = 6, sp_register = 7, return_register = 16;

struct ByteReader {
  const std::uint8_t* next;

  template <class Number>
  Number read_fixed() {
    Number number;
    std::memcpy(&number, next, sizeof number);
    next += sizeof number;
    return number;
  }
  std::int64_t read_leb128(bool is_signed = false) {
    Word number = 0;
    unsigned shift = 0;
    do {
      number |= Word{*next & 0x7fU} << (shift & 63);
      shift += 7;
    } while ((*next++ & 0x80) != 0);
    if (is_signed && shift < 64 && (next[-1] & 0x40) != 0) number |= ~Word{0} << shift;
    return static_cast<std::int64_t>(number);
  }
  ByteReader read_block() {
    const std::int64_t size = read_leb128();
    next += size;
    return {next - size};
  }
  void skip_pointer(std::uint8_t encoding) {
    const unsigned format = encoding & 7;
    if (format == DW_EH_PE_uleb128) {
      read_leb128();
    } else {
      next += format == DW_EH_PE_udata2 ? 2 : format == DW_EH_PE_udata4 ? 4 : 8;
    }
  }
};

class CfiInterpreter {
 public:
  CfiInterpreter(Word start, Word target, std::int64_t code_alignment, std::int64_t data_alignment)
      : location_{start},
        target_{target},
        code_alignment_{code_alignment},
        data_alignment_{data_alignment} {}

  void run_instructions(ByteReader reader, const std::uint8_t* end) {
    while (reader.next < end && location_ <= target_ && !failed_) execute_instruction(reader);
  }
  FrameRule get_rule() const { return failed_ ? FrameRule{} : rule_; }

 private:
  using Base = FrameRule::Base;
  using SavedFp = FrameRule::SavedFp;

  void set_base(Word number) {
    if (number == sp_register || number == fp_register) {
      rule_.base = number == sp_register ? Base::sp : Base::fp;
    } else {
      rule_.base = number < return_register
                       ? static_cast<Base>(std::to_underlying(Base::first_register) + number)
                       : Base::none;
    }
  }
  void set_register_rule(Word number, SavedFp storage, std::int64_t offset = 0) {
    // unwind_frame() expects the return address where `call` puts it.
    if (number == return_register && storage != SavedFp::no) {
      failed_ = storage != SavedFp::at_frame || offset != -8;
    }
    if (number != fp_register) return;
    failed_ = !std::in_range<std::int16_t>(offset);
    rule_.saved_fp = storage;
    rule_.fp_offset = static_cast<std::int16_t>(offset);
  }

  // Two expressions are understood: that of a function that realigns its stack, and that of the
  // PLT.
  void set_base_expression(ByteReader& reader) {
    ByteReader expression = reader.read_block();
    const std::span code{expression.next, reader.next};
    rule_.base = Base::none;
    constexpr std::array<std::uint8_t, 6> plt_prefix{
        DW_OP_breg0 + sp_register, 8, DW_OP_breg0 + return_register, 0, DW_OP_lit15, DW_OP_and};
    if (code.size() == 11 && std::ranges::equal(code.first(6), plt_prefix)) {
      // An entry pushes one word, at the offset that the literal code[6] gives.
      rule_.base = Base::sp;
      rule_.offset = static_cast<int>(target_ % 16) >= code[6] - DW_OP_lit0 ? 16 : 8;
    } else if (code.size() > 2 && *expression.next++ == DW_OP_breg0 + fp_register) {
      rule_.offset = static_cast<std::int32_t>(expression.read_leb128(true));
      if (*expression.next == DW_OP_deref && expression.next + 1 == reader.next) {
        rule_.base = Base::at_fp;
      }
    }
  }

  void execute_instruction(ByteReader& reader) {
    const auto code = reader.read_fixed<std::uint8_t>();
    const Word operand = code & 0x3f;
    switch (code >= 0x40 ? code & 0xc0 : code) {
      case DW_CFA_advance_loc:
        location_ += operand * code_alignment_;
        break;
      case DW_CFA_advance_loc1:
        location_ += reader.read_fixed<std::uint8_t>() * code_alignment_;
        break;
      case DW_CFA_advance_loc2:
        location_ += reader.read_fixed<std::uint16_t>() * code_alignment_;
        break;
      case DW_CFA_advance_loc4:
        location_ += reader.read_fixed<std::uint32_t>() * code_alignment_;
        break;
      case DW_CFA_offset:
        set_register_rule(operand, SavedFp::at_frame, reader.read_leb128() * data_alignment_);
        break;
      case DW_CFA_offset_extended:
      case DW_CFA_offset_extended_sf: {
        const Word number = reader.read_leb128();
        set_register_rule(number, SavedFp::at_frame,
                          reader.read_leb128(code == DW_CFA_offset_extended_sf) * data_alignment_);
        break;
      }
      case DW_CFA_restore:
        set_register_rule(operand, SavedFp::no);
        break;
      case DW_CFA_restore_extended:
      case DW_CFA_same_value:
        set_register_rule(reader.read_leb128(), SavedFp::no);
        break;
      case DW_CFA_undefined:  // of the return address, marks the outermost frame
        failed_ = static_cast<Word>(reader.read_leb128()) == return_register;
        break;
      case DW_CFA_register:
        failed_ = static_cast<Word>(reader.read_leb128()) == return_register;
        reader.read_leb128();
        break;
      case DW_CFA_remember_state:
        failed_ = rule_stack_size_ == rule_stack_.size();
        if (!failed_) rule_stack_[rule_stack_size_++] = rule_;
        break;
      case DW_CFA_restore_state:
        failed_ = rule_stack_size_ == 0;
        if (!failed_) rule_ = rule_stack_[--rule_stack_size_];
        break;
      case DW_CFA_def_cfa:
        set_base(reader.read_leb128());
        [[fallthrough]];
      case DW_CFA_def_cfa_offset:
        rule_.offset = static_cast<std::int32_t>(reader.read_leb128());
        break;
      case DW_CFA_def_cfa_sf:
        set_base(reader.read_leb128());
        [[fallthrough]];
      case DW_CFA_def_cfa_offset_sf:
        rule_.offset = static_cast<std::int32_t>(reader.read_leb128(true) * data_alignment_);
        break;
      case DW_CFA_def_cfa_register:
        set_base(reader.read_leb128());
        break;
      case DW_CFA_def_cfa_expression:
        set_base_expression(reader);
        break;
      case DW_CFA_expression: {
        const Word number = reader.read_leb128();
        ByteReader expression = reader.read_block();
        if (*expression.next++ == DW_OP_breg0 + fp_register) {
          set_register_rule(number, SavedFp::at_fp, expression.read_leb128(true));
        } else {
          failed_ = number == fp_register || number == return_register;
        }
        break;
      }
      case DW_CFA_GNU_args_size:
        reader.read_leb128();
        break;
      case DW_CFA_nop:
        break;
      default:
        failed_ = true;
    }
  }

  Word location_;
  Word target_;
  std::int64_t code_alignment_;
  std::int64_t data_alignment_;
  FrameRule rule_;
  std::array<FrameRule, 8> rule_stack_;
  std::size_t rule_stack_size_ = 0;
  bool failed_ = false;
};

/// Returns the DW_EH_PE encoding of an FDE's pointers, from its CIE's `augmentation` and `data`.
std::uint8_t get_pointer_encoding(const char* augmentation, ByteReader data) {
  for (; *augmentation != '\0'; ++augmentation) {
    if (*augmentation == 'R') return *data.next;
    if (*augmentation == 'P') data.skip_pointer(data.read_fixed<std::uint8_t>());
    if (*augmentation == 'L') ++data.next;
  }
  return DW_EH_PE_absptr;
}

struct FrameDescription {
  const std::uint8_t* entry = nullptr;
  Word function = 0;
};

#ifdef DLFO_EH_SEGMENT_TYPE
// This takes no lock, so it is safe wherever a sample interrupts the program.
FrameDescription find_fde(Word address) {
  dl_find_object object;
  if (_dl_find_object(reinterpret_cast<void*>(address), &object) != 0) return {};
  const auto* index = static_cast<const std::uint8_t*>(object.dlfo_eh_frame);
  if (index == nullptr || std::memcmp(index, "\x01\x1b\x03\x3b", 4) != 0) return {};
  struct Row {
    std::int32_t function, entry;  // from the start of the index
  };
  const std::span rows{reinterpret_cast<const Row*>(index + 12),
                       ByteReader{index + 8}.read_fixed<std::uint32_t>()};
  const auto base = reinterpret_cast<Word>(index);
  const auto next_row =
      std::ranges::upper_bound(rows, static_cast<std::int64_t>(address - base), {}, &Row::function);
  if (next_row == rows.begin()) return {};
  return {index + next_row[-1].entry, base + next_row[-1].function};
}
#else
FrameDescription find_fde(Word address) {
  UnwindBases bases{};
  const void* entry = _Unwind_Find_FDE(reinterpret_cast<void*>(address), &bases);
  return {static_cast<const std::uint8_t*>(entry), reinterpret_cast<Word>(bases.function)};
}
#endif

}  // namespace

FrameRule find_frame_rule(Word return_address) {
  const Word target = return_address - 1;
  const auto [entry, function] = find_fde(target);
  ByteReader fde{entry};
  if (fde.next == nullptr) return {};
  const auto fde_size = fde.read_fixed<std::uint32_t>();
  const std::uint8_t* fde_end = fde.next + fde_size;

  ByteReader cie{fde.next};
  cie.next -= fde.read_fixed<std::uint32_t>();
  const auto cie_size = cie.read_fixed<std::uint32_t>();
  const std::uint8_t* cie_end = cie.next + cie_size;
  cie.next += 5;  // the id and the version
  const auto* augmentation = reinterpret_cast<const char*>(cie.next);
  if (augmentation[0] != 'z') return {};
  cie.next += std::strlen(augmentation) + 1;
  const std::int64_t code_alignment = cie.read_leb128();
  const std::int64_t data_alignment = cie.read_leb128(true);
  cie.read_leb128();  // the return address's column
  const std::uint8_t encoding = get_pointer_encoding(augmentation, cie.read_block());

  fde.skip_pointer(encoding);
  if (target - function >= ByteReader{fde}.read_fixed<std::uint32_t>()) return {};
  if (std::strchr(augmentation, 'S') != nullptr) return {.base = FrameRule::Base::signal_frame};
  fde.skip_pointer(encoding);
  fde.read_block();
  CfiInterpreter interpreter{function, target, code_alignment, data_alignment};
  interpreter.run_instructions(cie, cie_end);
  interpreter.run_instructions(fde, fde_end);
  return interpreter.get_rule();
}

Word find_caller_sp(Word fp, std::atomic<std::int32_t>& frame_offset) {
  std::int32_t offset = frame_offset.load(std::memory_order_relaxed);
  if (offset == 0) {
    const FrameRule rule = find_frame_rule(reinterpret_cast<Word>(__builtin_return_address(0)));
    offset = rule.base == FrameRule::Base::at_fp ? rule.offset : ordinary_frame_offset;
    frame_offset.store(offset, std::memory_order_relaxed);
  }
  return offset < 0 ? *reinterpret_cast<const Word*>(fp + offset) : fp + offset;
}

std::size_t unwind_context(const mcontext_t& context, Word limit, std::span<Word> frames) {
  using Base = FrameRule::Base;
  static constexpr std::array by_dwarf_number{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                              REG_R12, REG_R13, REG_R14, REG_R15};
  Registers registers = get_registers(context);
  const mcontext_t* interrupted = &context;  // null in a frame that made a call
  for (std::size_t count = 0;;) {
    frames[count++] = registers.pc;
    if (count == frames.size()) return count;
    const FrameRule rule = find_frame_rule(registers.pc);
    const Word sp = registers.sp;
    if (rule.base >= Base::first_register && interrupted != nullptr) {
      const int number = std::to_underlying(rule.base) - std::to_underlying(Base::first_register);
      const Word frame = interrupted->gregs[by_dwarf_number[number]] + rule.offset;
      if (!rule.unwind_to_frame(registers, frame, limit)) return count;
    } else if (!rule.unwind_frame(registers, limit)) {
      return count;
    }
    interrupted =
        rule.base == Base::signal_frame ? &reinterpret_cast<ucontext_t*>(sp)->uc_mcontext : nullptr;
  }
}

}  // namespace kappa::recorder
