#include "recorder/preload/mpi-loader/mpi_stubs.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace kappa::recorder {

extern "C" {

[[gnu::visibility("hidden")]] extern char kappa_mpi_stubs[];
[[gnu::visibility("hidden")]] extern char kappa_mpi_trampoline[];

[[gnu::used]] constinit std::array<void*, mpi_stub_count> kappa_mpi_slots = [] {
  std::array<void*, mpi_stub_count> slots{};
  slots.fill(kappa_mpi_trampoline);
  return slots;
}();

[[gnu::used]] void* kappa_resolve_mpi_slot(void** slot) {
  return resolve_stub(static_cast<std::size_t>(slot - kappa_mpi_slots.data()));
}

}  // extern "C"

namespace {
constexpr std::size_t stub_bytes = 16;
}

// A stub leaves the address of its slot in r11. The trampoline preserves all argument registers,
// including those of the variadic MPI_Pcontrol.
asm(R"(
.pushsection .text
.set kappa_slot_offset, 0
.macro kappa_define_stub symbol
  .p2align 4
  .globl \symbol
  .type \symbol, @function
\symbol:
  leaq kappa_mpi_slots+kappa_slot_offset(%rip), %r11
  jmp *(%r11)
  .size \symbol, .-\symbol
  .set kappa_slot_offset, kappa_slot_offset+8
.endm

kappa_mpi_trampoline:
  .cfi_startproc
  subq $184, %rsp
  .cfi_adjust_cfa_offset 184
  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\index, 56+16*\index(%rsp)
  .endr
  .set kappa_register_offset, 0
  .irp name, rdi, rsi, rdx, rcx, r8, r9, rax
    movq %\name, kappa_register_offset(%rsp)
    .set kappa_register_offset, kappa_register_offset+8
  .endr
  movq %r11, %rdi
  call kappa_resolve_mpi_slot
  movq %rax, %r11
  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
    movups 56+16*\index(%rsp), %xmm\index
  .endr
  .set kappa_register_offset, 0
  .irp name, rdi, rsi, rdx, rcx, r8, r9, rax
    movq kappa_register_offset(%rsp), %\name
    .set kappa_register_offset, kappa_register_offset+8
  .endr
  addq $184, %rsp
  .cfi_adjust_cfa_offset -184
  jmp *%r11
  .cfi_endproc

.p2align 4
kappa_mpi_stubs:
  .cfi_startproc
)"
#define KAPPA_MPI(name, ...) "kappa_define_stub MPI_" #name "\nkappa_define_stub PMPI_" #name "\n"
#include "recorder/format/mpi_calls.def"
#define KAPPA_MPIX(name) "kappa_define_stub MPIX_" #name "\nkappa_define_stub PMPIX_" #name "\n"
#include "recorder/format/mpi_extensions.def"
    ".cfi_endproc\n.popsection");

void* get_stub_address(std::size_t index) { return kappa_mpi_stubs + index * stub_bytes; }

std::optional<std::size_t> find_stub_by_address(const void* address) {
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(kappa_mpi_stubs);
  if (offset >= mpi_stub_count * stub_bytes) return std::nullopt;
  return offset / stub_bytes;
}

std::optional<std::size_t> find_stub_by_name(std::string_view name) {
  if (!name.starts_with("MPI") && !name.starts_with("PMPI")) return std::nullopt;
  const auto* stub = std::ranges::find(mpi_stubs, name, &MpiStub::name);
  if (stub == std::end(mpi_stubs)) return std::nullopt;
  return stub - mpi_stubs;
}

void set_stub_target(std::size_t index, void* target) {
  std::atomic_ref{kappa_mpi_slots[index]}.store(target, std::memory_order_release);
}

void* get_stub_target(std::size_t index) {
  void* target = std::atomic_ref{kappa_mpi_slots[index]}.load(std::memory_order_acquire);
  return target != kappa_mpi_trampoline ? target : nullptr;
}

}  // namespace kappa::recorder
