#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace kappa::base {

/// Whether a source file belongs to the system, or to a compiler wherever that is installed.
inline bool is_system_file(std::string_view file) {
  constexpr std::array system_prefixes{"/usr/include/", "/usr/lib/", "/usr/lib64/",
                                       "/usr/local/include/", "/usr/local/lib/"};
  constexpr std::array compiler_directories{"/include/c++/", "/lib/gcc/", "/lib64/gcc/",
                                            "/lib/clang/"};
  return std::ranges::any_of(system_prefixes,
                             [&](auto directory) { return file.starts_with(directory); }) ||
         std::ranges::any_of(compiler_directories,
                             [&](auto directory) { return file.contains(directory); });
}

}  // namespace kappa::base
