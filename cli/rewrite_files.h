#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace kappa::cli {

struct FileRewrite {
  std::filesystem::path path;
  std::string old_text;
  std::string new_text;
};

/// Applies all `rewrites`, or none and throws InputError. Each file is written in place, so it
/// keeps its owner, permissions, extended attributes and hard links. Terminating signals are
/// deferred meanwhile. A file whose content is not `old_text` is an error.
void rewrite_files(std::span<const FileRewrite> rewrites);

}  // namespace kappa::cli
