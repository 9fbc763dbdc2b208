// Parses demangled C++ function names.
#pragma once

#include <string>
#include <string_view>

namespace kappa::base {

/// Returns `name` without its result type, template arguments, parameters and compiler suffixes.
std::string get_scoped_name(std::string_view name);
/// Like `get_scoped_name`, but also without namespaces and classes.
std::string get_plain_name(std::string_view name);

/// Whether `name` is a C or C++ library routine that allocates or frees memory.
bool is_allocator(std::string_view name);

}  // namespace kappa::base
