// The interface of the shared module that links Clang. It is loaded when the first file is parsed.
#pragma once

#include <filesystem>
#include <mutex>
#include <set>

#include "source-mapper/ir/program.h"

namespace kappa::source_mapper {

struct CompileCommand {
  std::string file;  // absolute
  std::string directory;
  std::vector<std::string> flags;
};

/// The compiler that builds a file.
struct UserCompiler {
  std::vector<std::string> paths;  // candidates that are safe to run; empty if it is not known
  int major_version = 0;           // that the candidate must have; 0 for any
  std::vector<std::string> warning_flags;
};

struct ParseJob {
  CompileCommand command;                 // with the flags that Clang and `compiler` both get
  std::vector<std::string> parser_flags;  // passed only to Clang, after the command's flags
  UserCompiler compiler;
  std::string unsupported_flag;  // of the build, which may change what the code means
  /// The build's flags are unknown, so it may define any macro that is not in `known_macros`.
  bool has_guessed_flags = true;
  std::set<std::string> known_macros;
  std::vector<std::string> known_include_directories;
  /// Whether `command` has the build's -O, -f and -m flags, which set predefined macros.
  bool has_target_flags = false;
  bool skips_missing_headers = false;  // a header that is not found counts as empty
  bool preprocess_only = false;
  std::string root;  // headers below it are the user's, however they are included
  /// Replacement content, by file name.
  std::map<std::string, std::string> overlay;
  /// Receives the lowered functions, while `mutex` is held. If null, the file is only checked.
  Program* program = nullptr;
  std::mutex* mutex = nullptr;
  bool lowers_despite_errors = false;  // adds the functions even if the file has errors
};

/// An input of a conditional directive that may have another value in the real build.
struct BuildVariable {
  enum class Kind : std::uint8_t {
    macro,      // whether the build defines the macro `name`
    condition,  // the result of the directive, whose text is `name`
  };
  Kind kind = Kind::macro;
  std::string name;
  bool value = false;  // in this parse

  std::string file;  // of the directive, absolute
  int line = 0;
  ByteRange span;  // from the keyword to the end of the condition
  bool is_taken = false;
  bool only_prints = false;  // it tests one macro, and guards only statements that print
  bool depends_only_on_compiler = false;  // of a condition: on its identity and version
};

/// The lines between two conditional directives of a user's file.
struct ConditionalBranch {
  std::string file;  // absolute
  ByteRange span;
  int first_line = 0;
  int last_line = 0;
  std::size_t group = 0;  // the offset of its #if, which the branches of one conditional share
  /// It has no #else, and holds only system includes, or code that calls functions and names no
  /// type.
  bool has_only_code = false;
  bool has_line_directive = false;  // its file has a #line, so compilers report other line numbers
  int evaluation_count = 0;         // of the directive that opens it
  bool is_taken = false;            // in at least one inclusion of the file

  auto get_key() const { return std::pair{file, span.begin}; }
};

struct ParseResult {
  unsigned error_count = 0;
  std::string first_error;
  std::string missing_header;
  bool has_error_directive = false;                      // an #error was reached
  std::vector<std::pair<std::string, int>> error_lines;  // by absolute file name
  std::vector<Function*> functions;                      // those that are new to the program
  std::vector<BuildVariable> build_variables;            // in the order of evaluation
  std::vector<ConditionalBranch> branches;               // sorted by key
  bool has_openmp_pragma = false;
  std::string
      overridable_header;  // the first that is named by a macro which the build can override
  /// The user's headers that were found through the search path, by their name in the #include.
  std::map<std::string, std::string> searched_headers;
};

struct Parser {
  /// Runs Clang on `job`. Thread-safe if jobs that share a program also share a mutex.
  ParseResult (*parse)(const ParseJob& job);
  /// Reads a compile_commands.json, with all of each command's flags. Sets `error` if it cannot.
  std::vector<CompileCommand> (*read_commands)(const std::string& path, std::string& error);
  /// Splits the text of a response file into arguments, as GCC does.
  std::vector<std::string> (*split_arguments)(const std::string& text);
};

/// The path of the shared library `name` that is installed with Kappa.
std::filesystem::path get_module_path(const std::string& name);

/// Loads the module. Returns null and sets `error_message` if Kappa was built without Clang, or
/// loading fails.
const Parser* load_parser(std::string& error_message);

}  // namespace kappa::source_mapper
