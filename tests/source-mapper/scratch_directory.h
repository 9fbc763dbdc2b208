#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "base/temporary_directory.h"

namespace kappa::source_mapper {

using Files = std::map<std::string, std::string>;

/// Source files that last as long as a test.
class ScratchDirectory {
 public:
  explicit ScratchDirectory(const Files& files = {}) {
    for (const auto& [file, text] : files) write_file(file, text);
  }

  void write_file(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((path / file).parent_path());
    std::ofstream{path / file, std::ios::binary} << text;
  }
  /// Runs a shell command there, and returns whether it succeeded.
  bool run_command(const std::string& command) const {
    return std::system(("cd '" + path.string() + "' && " + command).c_str()) == 0;
  }

  base::TemporaryDirectory temporary_directory;
  std::filesystem::path path = temporary_directory.get_path();
};

}  // namespace kappa::source_mapper
