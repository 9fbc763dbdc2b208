#pragma once

namespace kappa {

/// Shell text that runs the command after it with the variables of mpi_environment.sh.
inline constexpr const char* mpi_environment_prefix =
    R"(sh -c '. "$0" && exec "$@"' ')" KAPPA_SOURCE_DIR "/tests/support/mpi_environment.sh' ";

}  // namespace kappa
