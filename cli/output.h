// The destination of a command's result.
#pragma once

#include <cstdio>
#include <filesystem>
#include <optional>
#include <string_view>

namespace kappa::cli {

/// Standard output, or a file that is replaced atomically by `commit_output`: after an error,
/// Ctrl-C or a kill, the old file is intact. Failures throw InputError. Not thread-safe.
class Output {
 public:
  /// No path, or "-", means standard output. It calls protect_by_type(); the caller protects
  /// its other inputs.
  explicit Output(const std::optional<std::filesystem::path>& path);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  void write_text(std::string_view text);
  /// Flushes the stream and, for a regular file, renames the temporary file to the output path.
  void commit_output();
  /// Whether the output is a terminal, NO_COLOR is unset or empty, and TERM is not "dumb".
  bool is_colour_enabled() const;

 private:
  void open_temporary();
  void commit_temporary();
  void discard_temporary();
  [[noreturn]] void throw_write_error() const;

  std::FILE* stream_ = stdout;  // null until a file is first written to
  std::filesystem::path path_;
  std::filesystem::path temporary_path_;  // renamed to `path_` on commit
  bool is_temporary_linked_ = false;
};

/// Writes `text` to `path` through an Output, and commits it.
void write_output(const std::optional<std::filesystem::path>& path, std::string_view text);

}  // namespace kappa::cli
