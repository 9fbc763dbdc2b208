// The routines and constructs that the recorder intercepts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>

namespace kappa::recorder {

enum class Call : std::uint16_t {
#define KAPPA_CALL(id, name, paradigm, role, scope_kind) id,
#include "recorder/format/calls.def"
#define KAPPA_MPI(name, role, ...) mpi_##name,
#include "recorder/format/mpi_calls.def"
};

/// How the scope of a Call relates to the user's code.
enum class ScopeKind : std::uint8_t {
  leaf,   // runs no user code, except tasks
  block,  // contains user code, and ends in the function that began it
  root,   // contains user code, and call paths inside it start at this scope
};

struct CallInfo {
  const char* name;
  ScopeKind scope_kind;
};

inline constexpr CallInfo call_table[] = {
#define KAPPA_CALL(id, name, paradigm, role, scope_kind) {name, ScopeKind::scope_kind},
#include "recorder/format/calls.def"
#define KAPPA_MPI(name, role, ...) {"MPI_" #name, ScopeKind::leaf},
#include "recorder/format/mpi_calls.def"
};

constexpr const CallInfo& get_call_info(Call call) {
  return call_table[static_cast<std::size_t>(call)];
}
constexpr bool is_mpi(Call call) { return call >= Call::mpi_Init; }
constexpr bool is_directive(Call call) { return call >= Call::parallel && call <= Call::ordered; }

/// Returns the index of `call`, which must be an MPI routine, among the MPI routines.
constexpr std::size_t get_mpi_index(Call call) {
  return static_cast<std::size_t>(call) - static_cast<std::size_t>(Call::mpi_Init);
}
inline constexpr std::size_t mpi_call_count =
    std::size(call_table) - static_cast<std::size_t>(Call::mpi_Init);

}  // namespace kappa::recorder
