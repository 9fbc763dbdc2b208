// The MPI symbols that the recorder exports. Each is a stub that jumps through a slot, which leaves
// the arguments and the return address as they are. So their types, which differ between ABIs, are
// not needed here.
#pragma once

#include <optional>
#include <string_view>

#include "recorder/format/calls.h"

namespace kappa::recorder {

/// An exported name. The stub of MPI_X has an even index, and that of PMPI_X the next. The PMPI_
/// names are exported because Fortran bindings call those.
struct MpiStub {
  const char* name;
  Call call;
};

inline constexpr MpiStub mpi_stubs[] = {
#define KAPPA_MPI(name, ...) {"MPI_" #name, Call::mpi_##name}, {"PMPI_" #name, Call::mpi_##name},
#include "recorder/format/mpi_calls.def"
#define KAPPA_MPIX(name) {"MPIX_" #name, Call::mpi_##name}, {"PMPIX_" #name, Call::mpi_##name},
#include "recorder/format/mpi_extensions.def"
};
inline constexpr std::size_t mpi_stub_count = std::size(mpi_stubs);

/// Returns the index of the PMPI_ stub for the routine of stub `index`.
constexpr std::size_t get_profiling_index(std::size_t index) { return index | 1; }

void* get_stub_address(std::size_t index);
std::optional<std::size_t> find_stub_by_address(const void* address);
std::optional<std::size_t> find_stub_by_name(std::string_view name);

void set_stub_target(std::size_t index, void* target);
/// Returns null until the target is set.
void* get_stub_target(std::size_t index);

/// Returns the function that stub `index` jumps to while it has no target. See mpi_binding.cpp.
void* resolve_stub(std::size_t index);

}  // namespace kappa::recorder
