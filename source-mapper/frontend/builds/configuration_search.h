// Enumerates the distinct ways in which the real build may have compiled a set of files.
#pragma once

#include "source-mapper/frontend/branch_evidence.h"
#include "source-mapper/frontend/code_base.h"

namespace kappa::source_mapper {

/// One way to compile all the units.
struct BuildConfiguration {
  std::map<std::string, ParseJob> jobs;  // by unit
  /// How it differs from the first parse, such as "DEBUG defined (a.c:3)".
  std::vector<std::string> differences;
  std::set<std::pair<std::string, std::size_t>> taken_branches;    // by ConditionalBranch::get_key
  std::map<std::string, std::vector<ConditionalBranch>> branches;  // by unit
  bool is_first_parse = false;      // its preprocessed text equals that of the first parse
  bool has_other_command = false;   // of several compile commands for one file
  bool has_other_header = false;    // of several headers with one name
  bool contradicts_binary = false;  // the traced program has code in a branch that it skips
};

/// The search is exhaustive over a decision tree. It preprocesses the units, and then changes in
/// turn each input that a conditional consulted, with those before it held fixed. The inputs are
/// macros that -D can define, conditions with an unknown value, the choice among a file's compile
/// commands, and the choice among headers with one name.
class ConfigurationSearch {
 public:
  /// `is_traced_program`: the binary's debug information is about the program of `code`.
  ConfigurationSearch(CodeBase& code, bool is_traced_program)
      : code_{code}, is_traced_program_{is_traced_program} {}

  struct Result {
    std::vector<BuildConfiguration> configurations;
    bool is_complete = true;  // false if there were too many
    std::vector<std::string>
        open_inputs;  // if incomplete, the labels of up to three undecided inputs
  };
  /// Returns the distinct configurations of `units`, up to a limit that depends on their parse
  /// cost.
  Result enumerate_configurations(const std::set<std::string>& units);

  /// Returns the line table of `unit` in the traced binary. Empty for any other program.
  BranchEvidence get_binary_evidence(const std::string& unit);

 private:
  enum class InputKind : std::uint8_t { macro, condition, command, header };
  using InputKey = std::pair<InputKind, std::string>;
  /// The inputs whose values differ from the first parse. A boolean is 0 or 1; the rest are
  /// indices.
  using Assignment = std::map<InputKey, std::size_t>;

  struct Input {
    InputKey key;
    std::size_t value = 0;
    std::size_t value_count = 2;
    std::string label;  // for messages
    // Each of these flags is set only if it holds for every directive that tests the input.
    bool guards_active_prints = false;
    bool guards_skipped_prints = false;
    bool guards_absent_code = false;  // which the binary does not have
    bool is_sole_operand = false;     // as in `#if NAME`
    /// The binary shows that this directive had the other result.
    bool contradicts_binary = false;
  };

  struct PreprocessedUnit {
    ParseJob job;
    std::vector<Input> inputs;  // in the order of evaluation
    std::vector<ConditionalBranch> branches;
  };

  struct Node {
    Assignment assignment;
    std::set<InputKey> fixed_inputs;
    std::vector<std::string> differences;
  };

  Result search_configurations(const std::set<std::string>& units, std::size_t max_count,
                               bool trusts_absence);
  static std::vector<Input> merge_inputs(const std::vector<const PreprocessedUnit*>& runs,
                                         bool& is_refuted);
  static std::vector<Node> expand_node(const Node& node, const std::vector<Input>& inputs,
                                       bool is_refuted, bool trusts_absence);
  BuildConfiguration make_configuration(const Node& node,
                                        const std::vector<const PreprocessedUnit*>& runs);

  const PreprocessedUnit& preprocess_unit(const std::string& unit, const Assignment& assignment);
  ParseJob make_job(const std::string& unit, const Assignment& assignment);
  ParseResult resolve_conditions(ParseJob& job, const Assignment& assignment, bool is_modified);
  void force_condition(ParseJob& job, const BuildVariable& variable, bool value);
  void add_directive_inputs(PreprocessedUnit& run, const ParseResult& result);
  void add_file_inputs(PreprocessedUnit& run, const ParseResult& result,
                       const Assignment& assignment);
  InputKey get_command_key(const std::string& unit);

  CodeBase& code_;
  bool is_traced_program_;
  /// A unit's runs, by the values of the inputs that it has been seen to consult.
  std::map<std::string, std::map<Assignment, PreprocessedUnit>> runs_;
  std::map<std::string, std::set<InputKey>> consulted_inputs_;
  std::map<std::string, Flags> header_directories_;  // by the name in the #include
};

}  // namespace kappa::source_mapper
