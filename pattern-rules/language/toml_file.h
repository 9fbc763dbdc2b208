#pragma once

#include <toml++/toml.h>

#include <filesystem>

namespace kappa::pattern_rules {

/// Parses `file`, which may be a pipe. Throws InputError, with the file and line, if it cannot be
/// read, is not TOML, or nests its keys and values more than 64 deep.
toml::table read_toml_file(const std::filesystem::path& file);

}  // namespace kappa::pattern_rules
