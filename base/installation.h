#pragma once

#include <filesystem>

namespace kappa::base {

/// Returns the installation prefix or build directory, which holds bin/kappa, lib/kappa and
/// share/kappa.
inline std::filesystem::path get_installation_root() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

}  // namespace kappa::base
