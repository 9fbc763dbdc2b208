// Chooses the flags for parsing a file: the build's if they are known, and otherwise a guess.
#pragma once

#include "source-mapper/frontend/builds/build_capture.h"
#include "source-mapper/frontend/builds/compile_command.h"
#include "source-mapper/frontend/debug_info.h"
#include "source-mapper/source_options.h"

namespace kappa::source_mapper {

/// Not thread-safe. `tree` and `parser` must outlive it.
class CompileFlags {
 public:
  /// Runs `options.build_command`, if given. Throws InputError where that fails, or where
  /// `options.build_directory` holds no usable compile_commands.json.
  CompileFlags(const model::Trace& trace, SourceTree& tree, const Parser& parser,
               SourceOptions options);

  /// The distinct commands that compile `file`. Empty where none is known.
  const std::vector<TranslatedCommand>& get_commands(const std::string& file);
  /// Returns alternative jobs for parsing `file` with its command `command_index`, most likely
  /// first.
  std::vector<ParseJob> make_jobs(const std::string& file, std::size_t command_index = 0);
  /// Whether compile commands were found, and none of them compiles `file`.
  bool is_unlisted(const std::string& file) const {
    return !entries_.empty() && !entries_.contains(file);
  }
  DebugInfo& get_debug_info() { return debug_info_; }

 private:
  /// A compile command, whose paths below `recorded_root` are now below `current_root`.
  struct Entry {
    CompileCommand command;
    std::filesystem::path recorded_root;
    std::filesystem::path current_root;
  };

  void read_database(const Parser& parser);
  void capture_commands();
  std::string relocate_path(const Entry& entry, const std::string& path) const;
  ParseJob make_known_job(const std::string& file, const TranslatedCommand& command);
  ParseJob make_guessed_job(const std::string& file);
  Flags guess_include_flags(const std::string& file);
  void add_common_flags(ParseJob& job) const;

  SourceTree& tree_;
  SourceOptions options_;
  bool has_openmp_regions_ = false;
  Flags mpi_flags_;
  DebugInfo debug_info_;
  std::map<std::string, std::string> generated_files_;
  CommandTranslator translator_;
  std::map<std::string, std::vector<Entry>> entries_;  // by the file's present path
  std::map<std::string, std::vector<TranslatedCommand>> commands_;
};

/// Throws InputError if an option names a missing path or an invalid macro, or options conflict.
void validate_source_options(const SourceOptions& options);

}  // namespace kappa::source_mapper
