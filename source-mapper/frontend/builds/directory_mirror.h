// A private view of the file system, in which files can be changed without touching the originals.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "base/temporary_directory.h"

namespace kappa::source_mapper {

/// The original `/a/b` is `<temporary directory>/a/b` here, so relative paths keep their meaning.
/// Whatever was not copied or written is a symbolic link to the original. Every `original` is an
/// absolute path. The methods throw std::filesystem::filesystem_error.
class DirectoryMirror {
 public:
  std::filesystem::path get_mirrored_path(const std::filesystem::path& original) const;
  /// Returns `text` with each mirrored path in it replaced by the original's.
  std::string restore_paths(const std::string& text) const;

  /// Makes `original` and its ancestors real directories that hold links to their entries.
  void add_directory(const std::filesystem::path& original);
  void write_file(const std::filesystem::path& original, const std::string& text);
  /// Copies `original` recursively, with modification times. Traces, files of over 256 MB and
  /// `.git` stay links.
  void copy_directory(const std::filesystem::path& original);

 private:
  base::TemporaryDirectory root_;
  std::set<std::filesystem::path> directories_;
};

}  // namespace kappa::source_mapper
