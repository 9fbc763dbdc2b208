// Parses the user's translation units on demand, and owns the resulting IR.
#pragma once

#include <span>

#include "source-mapper/frontend/builds/compile_flags.h"

namespace kappa::source_mapper {

/// Another program in the source directory, or another configuration of a program.
struct ProgramVariant {
  std::string entry_file;  // empty for the traced program's
  std::string added_unit;  // which is linked in place of `excluded_units`
  std::set<std::string> excluded_units;
  std::map<std::string, ParseJob> jobs;  // by unit; any other unit is parsed as usual
};

struct ParsedUnit {
  ParseJob job;
  std::size_t job_index = 0;  // in CompileFlags::make_jobs
  ParseResult result;
};

/// Not thread-safe. Methods that parse several units start their own threads. All file names are
/// absolute.
class CodeBase {
 public:
  /// The limit on parsed units. Beyond it, a proof treats the remaining code as unknown.
  static constexpr std::size_t max_units_for_proofs = 48;

  /// Throws InputError if `options` are invalid, or their build command fails.
  CodeBase(const model::Trace& trace, const SourceOptions& options);
  /// Creates an empty code base that shares the source tree and flags of `original`, which must
  /// have parsed a file.
  CodeBase(const CodeBase& original, ProgramVariant variant);

  SourceTree& get_source_tree() { return *tree_; }
  /// Requires that a file has been parsed.
  CompileFlags& get_flags() { return *flags_; }
  const ProgramVariant& get_variant() const { return variant_; }
  Program& get_program() { return program_; }

  /// Parses those of `units` that are not yet loaded, in parallel.
  void load_units(std::span<const std::string> units);
  bool is_loaded(const std::string& unit) const { return units_.contains(unit); }
  const std::map<std::string, ParsedUnit>& get_units() const { return units_; }
  /// Returns null if `unit` has not been parsed.
  const ParsedUnit* find_unit(const std::string& unit) const;
  /// Runs only the preprocessor, and adds nothing to the program.
  ParseResult preprocess_unit(ParseJob job) const;
  /// Parses the entry file of a variant, and all that it calls. Returns false if some of that code
  /// may be missing, so that the program may call any function.
  bool load_variant();
  /// Whether `unit` may be linked into this program: it has no main(), and the build compiles it.
  bool may_be_linked(const std::string& unit);
  /// Whether `unit` shares more of its path with another program's main() than with this one's.
  bool is_nearer_to_another_main(const std::string& unit);
  /// Parses `file` or, for a header, units that include it, until `is_found` returns true.
  void load_file(const std::string& file, const std::function<bool()>& is_found);
  /// Returns the function that `call` runs, or null. Parses the units that appear to define it.
  const Function* load_callee(const Call& call);
  /// Parses the transitive callees of `start`, and with `includes_all_functions` those of all
  /// parsed functions. Returns false if that would exceed `max_units_for_proofs`.
  bool load_callees(const Function& start, bool includes_all_functions);
  /// Returns the program's main(), or null if it is missing or ambiguous. With `may_parse`, parses
  /// its unit first.
  const Function* load_main(bool may_parse = true);
  /// Parses the whole program, if it is small enough.
  void load_program();
  /// Whether every caller of every function has been parsed, with no error.
  bool is_closed() const { return is_closed_; }
  /// Whether any file, parsed or not, seems to share memory with other processes.
  bool may_share_memory();
  /// Returns the reason why the program is not closed, as a clause for messages.
  const std::string& get_open_reason() const { return open_reason_; }

  /// Returns the parsed functions that `file` defines, sorted by line.
  const std::vector<const Function*>& get_functions_in_file(const std::string& file) {
    return functions_by_file_[file];
  }
  /// Returns the parsed functions with the unqualified `name`.
  const std::vector<const Function*>& get_functions_by_name(const std::string& name) {
    return functions_by_name_[name];
  }
  /// Returns the direct calls of `function` in the parsed code.
  const std::vector<const Call*>& get_callers(const Function& function) {
    return callers_[function.key];
  }
  /// Returns `start`, followed by its transitive callees.
  std::vector<const Function*> find_reachable_functions(const Function& start) const;
  /// Returns a number that grows with each parsed unit, for invalidating caches.
  std::size_t get_generation() const { return units_.size(); }

  struct SyntaxCheck {
    std::string unit;
    std::map<std::string, std::string> texts;  // patched content, by file
    std::string error;                         // the first error, or ""; set by `check_syntax`
  };
  /// Parses the unit of each check with its patched files, and compiles it with the user's compiler
  /// if that is known. Each unit must be loaded.
  void check_syntax(std::span<SyntaxCheck> checks);

  /// Returns why the parser module could not be loaded, or "".
  const std::string& get_parser_error() const { return parser_error_; }
  /// Returns the first error of each unit that has errors.
  const std::map<std::string, std::string>& get_errors() const { return errors_; }

 private:
  bool start_parser();
  void register_function(Function& function, bool has_errors);
  bool is_excluded(const std::string& unit);
  std::optional<std::string> find_unresolved_function();
  std::vector<std::string> find_defining_units(const std::string& name);

  const model::Trace& trace_;
  SourceOptions options_;
  ProgramVariant variant_;
  std::shared_ptr<SourceTree> tree_;
  const Parser* parser_ = nullptr;
  std::string parser_error_;
  std::shared_ptr<CompileFlags> flags_;
  Program program_;
  std::map<std::string, ParsedUnit> units_;
  std::map<std::string, std::string> errors_;
  std::map<std::string, std::vector<const Function*>> functions_by_file_;
  std::map<std::string, std::vector<const Function*>> functions_by_name_;
  std::map<std::string, std::vector<const Call*>> callers_;
  bool is_closed_ = false;
  std::optional<bool> may_share_memory_;
  std::string open_reason_;
};

}  // namespace kappa::source_mapper
