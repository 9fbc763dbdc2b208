// The user's source directory: its files, their content, and a lexical index of their definitions.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/trace.h"

namespace kappa::source_mapper {

enum class Language : char { c, cxx, header, fortran, other };
/// Returns the language that the extension of `file` implies.
Language get_language(const std::string& file);
inline bool is_translation_unit(const std::string& file) {
  return get_language(file) <= Language::cxx;
}

/// Returns nullopt if `path` is not a readable regular file, or is larger than 64 MB.
std::optional<std::string> read_file(const std::filesystem::path& path);

/// Whether `path` is `directory` or lies in it. It compares components, and follows no link.
bool is_below(const std::filesystem::path& path, const std::filesystem::path& directory);
/// The number of leading directories that two absolute paths have in common.
std::ptrdiff_t count_shared_directories(const std::string& first_path,
                                        const std::string& second_path);

using LinesByFile = std::map<std::string, std::set<int>>;

/// Paths are absolute and canonical, unless stated otherwise. Directory listings and file contents
/// are cached for the lifetime of this object. Not thread-safe.
class SourceTree {
 public:
  /// Without `directory`, searches the recorded paths, the current directory and the trace's
  /// directory. Throws InputError if `directory` is given and is not a directory.
  SourceTree(const model::Trace& trace, const std::optional<std::filesystem::path>& directory);

  /// Returns the source directory, or nullopt if none was found.
  const std::optional<std::filesystem::path>& get_root() const { return root_; }
  /// Whether the user gave the source directory.
  bool is_root_explicit() const { return is_root_explicit_; }
  /// Returns the files that share the longest suffix with `recorded_path`, a path from the trace.
  const std::vector<std::string>& locate_file(const std::string& recorded_path);
  /// Whether `file` is below the root.
  bool contains_file(const std::string& file) const;
  /// Returns `file` relative to the root if it is below the root, and otherwise unchanged.
  std::string get_relative_path(const std::string& file) const;
  const std::optional<std::string>& get_text(const std::string& file);

  /// Returns the C, C++ and Fortran files below the root, sorted.
  const std::vector<std::string>& get_files();
  /// Whether `get_files` stopped at its limit on directory entries.
  bool is_truncated() const { return is_truncated_; }
  /// Returns the files that, by a lexical scan, appear to define a function `name`.
  const std::set<std::string>& find_files_defining(const std::string& name);
  /// Whether `file` defines main() in every build, so that no other program can link it.
  bool has_unconditional_main(const std::string& file);
  /// The files whose text has the identifier `name`, which some file defines as a function. For a
  /// Fortran file, `name` is in lower case and lacks the underscore that a C definition may end in.
  const std::vector<std::string>& find_files_naming(const std::string& name);
  /// The C and C++ files that include `header`, directly or not.
  std::vector<std::string> find_units_including(const std::string& header);
  /// Returns the macros that guard an #include of mpi.h.
  const std::set<std::string>& get_mpi_guard_macros();
  /// Whether any source file contains `text`.
  bool contains_text(std::string_view text);

 private:
  void find_root(const model::Trace& trace);
  void set_root(const std::filesystem::path& directory);
  void build_index();
  bool has_traced_functions(const std::string& recorded_path, const std::string& file);

  std::optional<std::filesystem::path> root_;
  bool is_root_explicit_ = false;
  bool is_listed_ = false;
  bool is_indexed_ = false;
  bool is_truncated_ = false;
  std::map<std::string, std::set<std::string>>
      traced_functions_;  // functions, by their recorded file
  std::vector<std::string> files_;
  std::multimap<std::string, std::string> files_by_name_;
  std::map<std::string, std::vector<std::string>> located_files_;
  std::map<std::string, std::optional<std::string>> texts_;
  std::map<std::string, std::set<std::string>> definitions_;
  std::map<std::string, std::set<std::string>> includers_;  // by the header's last component
  std::optional<std::map<std::string, std::vector<std::string>>> files_by_identifier_;
  std::set<std::string> unconditional_mains_;
  std::set<std::string> mpi_guard_macros_;
};

/// Returns the file names of the programs that the ranks ran, as far as `trace` records them.
std::set<std::string> get_program_names(const model::Trace& trace);

}  // namespace kappa::source_mapper
