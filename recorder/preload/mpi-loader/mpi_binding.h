// The interface between the preloaded library and the wrapper library for one MPI ABI.
#pragma once

#include <array>

#include "recorder/format/calls.h"

namespace kappa::recorder {

using MpiFunctions = std::array<void*, mpi_call_count>;

/// Replaces each of the MPI library's `functions` by its wrapper.
using WrapMpi = void(MpiFunctions& functions);
inline constexpr const char* wrap_mpi_symbol = "kappa_wrap_mpi";

/// At the end of a recorded process, reports an MPI that ran without calling the recorder's stubs.
void report_bypassed_mpi();

}  // namespace kappa::recorder
