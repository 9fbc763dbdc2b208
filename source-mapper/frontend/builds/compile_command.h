// Turns a compile command of any compiler into flags for Clang's driver.
#pragma once

#include <functional>

#include "source-mapper/frontend/parser.h"

namespace kappa::source_mapper {

using Flags = std::vector<std::string>;

/// "gcc" for `/opt/bin/x86_64-linux-gnu-gcc-12`, and so on. Empty unless `program` is a compiler or
/// an MPI wrapper that takes GCC's options.
std::string get_compiler_name(const std::string& program);
/// Whether `program` runs a compiler without changing its flags, as ccache does.
bool is_launcher(const std::string& program);
/// Whether the next argument after `flag` is its value.
bool has_separate_value(std::string_view flag);
/// Whether the value of `flag` is a header or a directory of headers.
bool is_include_option(std::string_view flag);

struct TranslatedCommand {
  std::string compiler;  // as the command names it; empty if it is not recognised
  /// Clang accepts them all, and none writes a file or loads code. An option and its value are
  /// separate, and paths are absolute.
  Flags flags;
  Flags warning_flags;
  /// The first flag that may change what the code means, and that Clang cannot be given.
  std::string unsupported_flag;
  /// Whether a wrapper or a shell expansion may have added flags that the command does not show.
  bool may_hide_flags = false;
  bool has_target_flags = true;  // as in ParseJob

  bool operator==(const TranslatedCommand&) const = default;
};

/// Caches which flags Clang accepts. Not thread-safe.
class CommandTranslator {
 public:
  /// Maps a path in the command to the file's current path.
  using Relocate = std::function<std::string(const std::string&)>;

  /// Response files are read from `generated_files` before the disk. Both must outlive this object.
  CommandTranslator(const Parser& parser, const std::map<std::string, std::string>& generated_files)
      : parser_{parser}, generated_files_{generated_files} {}

  /// `arguments` begins with the compiler or its launcher.
  TranslatedCommand translate_command(const Flags& arguments, bool is_cxx_file,
                                      const Relocate& relocate_path);

 private:
  void expand_arguments(const Flags& arguments, const Relocate& relocate_path, int depth,
                        Flags& expanded, TranslatedCommand& command) const;
  void probe_flags(std::span<const std::string> flags, bool is_cxx);
  void remove_rejected_flags(bool is_cxx, TranslatedCommand& command);

  const Parser& parser_;
  const std::map<std::string, std::string>& generated_files_;
  std::map<std::pair<std::string, bool>, bool> is_accepted_;  // by flag and is_cxx
};

}  // namespace kappa::source_mapper
