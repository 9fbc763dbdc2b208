// Finds the file that a recorded module was loaded from, or a copy of it.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "recorder/format/event_format.h"

namespace kappa::recorder {

class BinaryLocator {
 public:
  /// Stores the paths that --binary names in `records_directory`, for whoever converts the records.
  static void store_named_copies(const std::filesystem::path& records_directory,
                                 std::span<const std::filesystem::path> copies);
  void add_named_copies(const std::filesystem::path& records_directory);

  /// Returns the first file with `fingerprint` among the named copies, `recorded_path` and the
  /// files of the working directory. A `fingerprint` of 0 matches only a file of the same name.
  std::optional<std::string> locate_binary(const std::string& recorded_path, Word fingerprint);

 private:
  std::optional<std::string> search_path(const std::filesystem::path& file_or_directory,
                                         const std::filesystem::path& file_name, Word fingerprint);
  /// Returns nothing if `file` is not a readable 64-bit ELF file.
  std::optional<Word> get_fingerprint(const std::filesystem::path& file);

  std::set<std::filesystem::path> records_directories_;
  std::vector<std::filesystem::path> named_copies_;
  std::map<std::filesystem::path, std::optional<Word>> fingerprints_;
};

}  // namespace kappa::recorder
