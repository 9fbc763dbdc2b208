#pragma once

#include <string_view>

namespace kappa::recorder {

/// The enumerators of `Call` in order, each followed by a space. Every record stores this list, so
/// that it stays readable after entries have been added to the tables.
inline constexpr std::string_view call_ids =
#define KAPPA_CALL(id, ...) #id " "
#include "recorder/format/calls.def"
#define KAPPA_MPI(name, ...) "mpi_" #name " "
#include "recorder/format/mpi_calls.def"
    ;

}  // namespace kappa::recorder
