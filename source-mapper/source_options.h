// Command-line options that give the location of the sources and their build flags.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace kappa::source_mapper {

struct SourceOptions {
  std::optional<std::filesystem::path> source_directory;   // --source
  std::optional<std::filesystem::path> build_directory;    // -p
  std::optional<std::string> build_command;                // --build
  std::vector<std::string> defined_macros;                 // -D, as NAME or NAME=VALUE
  std::vector<std::string> undefined_macros;               // -U
  std::vector<std::filesystem::path> include_directories;  // -I
};

}  // namespace kappa::source_mapper
