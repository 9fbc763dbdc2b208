#include "source-mapper/frontend/builds/configuration_search.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "source-mapper/frontend/builds/user_compiler.h"

namespace kappa::source_mapper {
namespace {

// Each configuration costs a parse of every unit, and each node a preprocessor run of some.
constexpr std::size_t max_parse_count = 256;
constexpr std::size_t cxx_parse_cost = 8;  // in parses of a C file
constexpr std::size_t min_configuration_limit = 8;
constexpr std::size_t max_configuration_limit = 128;
constexpr std::size_t max_nodes_per_configuration = 8;

}  // namespace

ConfigurationSearch::Result ConfigurationSearch::enumerate_configurations(
    const std::set<std::string>& units) {
  // The absence of a branch's code from the binary is the weakest evidence, so it is used only if
  // there are too many configurations without it.
  if (Result result = search_configurations(units, min_configuration_limit, false);
      result.is_complete)
    return result;
  std::size_t cost = 0;
  for (const std::string& unit : units)
    cost += get_language(unit) == Language::c ? 1 : cxx_parse_cost;
  const std::size_t limit = std::clamp(max_parse_count / std::max<std::size_t>(cost, 1),
                                       min_configuration_limit, max_configuration_limit);
  return search_configurations(units, limit, true);
}

BranchEvidence ConfigurationSearch::get_binary_evidence(const std::string& unit) {
  if (!is_traced_program_) return {};
  DebugInfo& debug_info = code_.get_flags().get_debug_info();
  const std::optional<Producer> producer = debug_info.find_producer(unit);
  return {.lines = debug_info.get_lines(unit),
          .has_all_statements = producer && producer->has_all_statements()};
}

ConfigurationSearch::Result ConfigurationSearch::search_configurations(
    const std::set<std::string>& units, std::size_t max_count, bool trusts_absence) {
  Result result;
  // Two assignments give the same program if they take the same branches in the same files.
  using Signature = std::pair<std::vector<std::vector<bool>>, Assignment>;
  std::set<Signature> signatures;
  std::size_t node_count = 0;
  for (std::deque<Node> queue{Node{}}; !queue.empty(); queue.pop_front()) {
    const Node& node = queue.front();
    std::vector<const PreprocessedUnit*> runs;
    Signature signature;
    for (const std::string& unit : units) {
      runs.push_back(&preprocess_unit(unit, node.assignment));
      std::vector<bool>& taken_flags = signature.first.emplace_back();
      for (const ConditionalBranch& branch : runs.back()->branches)
        taken_flags.push_back(branch.is_taken);
    }
    for (const auto& [key, value] : node.assignment) {
      if (key.first >= InputKind::command || key.second == "_OPENMP") signature.second[key] = value;
    }
    bool is_refuted = false;
    const std::vector<Input> inputs = merge_inputs(runs, is_refuted);
    if (!is_refuted && signatures.insert(signature).second) {
      BuildConfiguration& configuration =
          result.configurations.emplace_back(make_configuration(node, runs));
      configuration.is_first_parse &= signature.second.empty();
    }
    std::vector<Node> children = expand_node(node, inputs, is_refuted, trusts_absence);
    for (const Input& input : inputs) {
      const bool is_open = std::ranges::any_of(
          children, [&](const Node& child) { return child.assignment.contains(input.key); });
      if (is_open && result.open_inputs.size() < 3 && !input.contradicts_binary &&
          !std::ranges::contains(result.open_inputs, input.label))
        result.open_inputs.push_back(input.label);
    }
    node_count += children.size();
    std::ranges::move(children, std::back_inserter(queue));
    if (result.configurations.size() > max_count ||
        node_count > max_count * max_nodes_per_configuration) {
      result.is_complete = false;
      break;
    }
  }
  return result;
}

// Lists each input once. If the binary refutes a directive, later inputs cannot repair that, and
// are left out.
std::vector<ConfigurationSearch::Input> ConfigurationSearch::merge_inputs(
    const std::vector<const PreprocessedUnit*>& runs, bool& is_refuted) {
  std::vector<Input> inputs;
  std::map<InputKey, std::size_t> indices;
  for (const PreprocessedUnit* run : runs) {
    for (const Input& input : run->inputs) {
      if (is_refuted && !input.contradicts_binary) return inputs;
      is_refuted = input.contradicts_binary;
      const auto [entry, is_new] = indices.try_emplace(input.key, inputs.size());
      Input& merged = is_new ? inputs.emplace_back(input) : inputs[entry->second];
      merged.guards_active_prints &= input.guards_active_prints;
      merged.guards_skipped_prints &= input.guards_skipped_prints;
      merged.guards_absent_code &= input.guards_absent_code;
      merged.contradicts_binary |= input.contradicts_binary;
      merged.is_sole_operand &= input.is_sole_operand;
    }
  }
  return inputs;
}

std::vector<ConfigurationSearch::Node> ConfigurationSearch::expand_node(
    const Node& node, const std::vector<Input>& inputs, bool is_refuted, bool trusts_absence) {
  const auto assign_input = [](Node& child, const Input& input, std::size_t value) {
    child.assignment[input.key] = value;
    child.differences.push_back(
        input.key.first == InputKind::macro
            ? fmt::format("{} {}", input.label, value != 0 ? "defined" : "undefined")
        : input.key.first == InputKind::condition ? fmt::format("{} {}", input.label, value != 0)
                                                  : "another " + input.label);
  };
  std::vector<Node> children;
  Node prefix = node;
  std::vector<const Input*> print_inputs;
  for (const Input& input : inputs) {
    if (prefix.fixed_inputs.contains(input.key)) continue;
    // A proof that holds with a statement that only prints holds without it. Such statements are
    // therefore turned on all together, and never off.
    if (input.guards_active_prints || (trusts_absence && input.guards_absent_code)) continue;
    if (input.guards_skipped_prints) {
      if (!is_refuted) print_inputs.push_back(&input);
      continue;
    }
    // With only `#if NAME`, a NAME that is 0 is the same as one that is undefined.
    const InputKey macro_key{InputKind::macro, input.key.second};
    const auto macro = std::ranges::find(inputs, macro_key, &Input::key);
    if (input.key.first == InputKind::condition && macro != inputs.end() &&
        macro->is_sole_operand && node.assignment.contains(macro_key))
      continue;
    prefix.fixed_inputs.insert(input.key);
    for (std::size_t value = 0; value < input.value_count; ++value) {
      if (value != input.value) assign_input(children.emplace_back(prefix), input, value);
    }
  }
  if (print_inputs.empty()) return children;
  Node& child = children.emplace_back(prefix);
  for (const Input* input : print_inputs) {
    child.fixed_inputs.insert(input->key);
    assign_input(child, *input, 1 - input->value);
  }
  return children;
}

BuildConfiguration ConfigurationSearch::make_configuration(
    const Node& node, const std::vector<const PreprocessedUnit*>& runs) {
  BuildConfiguration configuration{.differences = node.differences, .is_first_parse = true};
  for (const auto& [key, value] : node.assignment) {
    configuration.has_other_command |= key.first == InputKind::command;
    configuration.has_other_header |= key.first == InputKind::header;
  }
  for (const PreprocessedUnit* run : runs) {
    const std::string& unit = run->job.command.file;
    configuration.jobs[unit] = run->job;
    configuration.branches[unit] = run->branches;
    const ParsedUnit* parsed = code_.find_unit(unit);
    configuration.is_first_parse &=
        parsed == nullptr ||
        std::ranges::equal(run->branches, parsed->result.branches, {}, &ConditionalBranch::is_taken,
                           &ConditionalBranch::is_taken);
    const BranchEvidence binary = get_binary_evidence(unit);
    for (const ConditionalBranch& branch : run->branches) {
      if (branch.is_taken) configuration.taken_branches.insert(branch.get_key());
      configuration.contradicts_binary |= !branch.is_taken && binary.has_lines(branch);
    }
  }
  return configuration;
}

const ConfigurationSearch::PreprocessedUnit& ConfigurationSearch::preprocess_unit(
    const std::string& unit, const Assignment& assignment) {
  std::set<InputKey>& consulted_keys = consulted_inputs_[unit];
  const auto restrict_assignment = [&] {
    Assignment restricted = assignment;
    std::erase_if(restricted,
                  [&](const auto& entry) { return !consulted_keys.contains(entry.first); });
    return restricted;
  };
  if (const auto cached = runs_[unit].find(restrict_assignment()); cached != runs_[unit].end())
    return cached->second;
  PreprocessedUnit run{make_job(unit, assignment)};
  const ParseResult result = resolve_conditions(run.job, assignment, !assignment.empty());
  add_file_inputs(run, result, assignment);
  add_directive_inputs(run, result);
  run.branches = result.branches;
  for (const Input& input : run.inputs) consulted_keys.insert(input.key);
  // Another header, or a condition that is now forced, may not be reported again.
  for (const auto& [key, value] : assignment) {
    if (key.first != InputKind::macro) consulted_keys.insert(key);
  }
  return runs_[unit].try_emplace(restrict_assignment(), std::move(run)).first->second;
}

// Units with the same list of commands belong to the same targets, and change together.
ConfigurationSearch::InputKey ConfigurationSearch::get_command_key(const std::string& unit) {
  std::string name;
  for (const TranslatedCommand& command : code_.get_flags().get_commands(unit))
    name += absl::StrJoin(command.flags, " ") + "\n";
  return {InputKind::command, name};
}

ParseJob ConfigurationSearch::make_job(const std::string& unit, const Assignment& assignment) {
  const ParsedUnit* parsed = code_.find_unit(unit);
  const auto command = assignment.find(get_command_key(unit));
  const std::vector<ParseJob> jobs =
      code_.get_flags().make_jobs(unit, command != assignment.end() ? command->second : 0);
  ParseJob job = jobs[std::min(parsed != nullptr ? parsed->job_index : 0, jobs.size() - 1)];
  if (!job.has_guessed_flags) return job;
  Flags& flags = job.command.flags;
  for (const auto& [key, value] : assignment) {
    const auto& [kind, name] = key;
    if (kind == InputKind::header) {
      const std::string& directory = header_directories_.at(name).at(value);
      flags.insert(flags.begin(), {"-iquote", directory, "-I", directory});
    }
    if (kind != InputKind::macro || job.known_macros.contains(name)) continue;
    if (name == "_OPENMP") {
      flags.emplace_back(value != 0 ? "-fopenmp" : "-fno-openmp");
    } else {
      flags.append_range(Flags{value != 0 ? "-D" : "-U", name});
    }
  }
  // A branch may include the header of a library that is not installed here.
  job.skips_missing_headers =
      !assignment.empty() && (parsed == nullptr || parsed->result.missing_header.empty());
  return job;
}

// Rewrites the directive as `#if 1` or `#if 0`, keeping every offset and line number.
void ConfigurationSearch::force_condition(ParseJob& job, const BuildVariable& variable,
                                          bool value) {
  std::string& text =
      job.overlay
          .try_emplace(variable.file, code_.get_source_tree().get_text(variable.file).value_or(""))
          .first->second;
  std::string directive{variable.span.get_text(text)};
  const std::string_view keyword = directive.starts_with("el") ? "elif" : "if";
  for (std::size_t index = 0; index < directive.size(); ++index) {
    if (directive[index] != '\n') {
      directive[index] = ' ';
    } else if (directive[index - 1] == ' ') {
      directive[index - 1] = '\\';
    }
  }
  directive.replace(0, keyword.size(), keyword).back() = value ? '1' : '0';
  text.replace(variable.span.begin, directive.size(), directive);
}

// Preprocesses `job`, after forcing the conditions that `assignment` sets and those whose result
// the user's compiler or the binary shows. The latter are no longer among the result's variables.
ParseResult ConfigurationSearch::resolve_conditions(ParseJob& job, const Assignment& assignment,
                                                    bool is_modified) {
  const std::string& unit = job.command.file;
  const ParsedUnit* parsed = code_.find_unit(unit);
  const bool has_one_build = code_.get_flags().get_commands(unit).size() <= 1;
  const BranchEvidence binary = has_one_build ? get_binary_evidence(unit) : BranchEvidence{};
  std::set<std::pair<std::string, std::size_t>> forced_directives;
  for (std::optional<BranchEvidence> compiler;; is_modified = true) {
    ParseResult result =
        parsed != nullptr && !is_modified ? parsed->result : code_.preprocess_unit(job);
    bool has_changed = false;
    std::vector<BuildVariable> open_variables;
    for (const BuildVariable& variable : result.build_variables) {
      const bool tests_macro = !open_variables.empty() &&
                               open_variables.back().kind == BuildVariable::Kind::macro &&
                               open_variables.back().file == variable.file &&
                               open_variables.back().span.begin == variable.span.begin;
      const bool is_condition = variable.kind == BuildVariable::Kind::condition;
      std::optional<bool> outcome;
      if (is_condition && !tests_macro) outcome = binary.find_outcome(variable, result);
      if (is_condition && !tests_macro && !outcome && variable.depends_only_on_compiler) {
        if (!compiler) compiler = {find_active_lines(job).value_or(LinesByFile{}), true};
        outcome = compiler->find_outcome(variable, result);
      }
      if (!outcome) open_variables.push_back(variable);
      const auto assignment_entry = assignment.find({InputKind::condition, variable.name});
      const bool is_assigned = is_condition && !outcome && assignment_entry != assignment.end();
      if (is_assigned) outcome = assignment_entry->second != 0;
      if (!outcome || *outcome == variable.value) continue;
      if (!forced_directives.emplace(variable.file, variable.span.begin).second) continue;
      force_condition(job, variable, *outcome);
      has_changed = true;
      // The compiler's output is stale after this change, unless the outcome came from that output.
      if (is_assigned || binary.find_outcome(variable, result)) {
        compiler.reset();
        break;
      }
    }
    if (has_changed) continue;
    result.build_variables = std::move(open_variables);
    return result;
  }
}

void ConfigurationSearch::add_directive_inputs(PreprocessedUnit& run, const ParseResult& result) {
  const std::string& unit = run.job.command.file;
  const BranchEvidence binary =
      run.job.has_guessed_flags ? get_binary_evidence(unit) : BranchEvidence{};
  const std::vector<BuildVariable>& variables = result.build_variables;
  for (std::size_t index = 0; index < variables.size(); ++index) {
    const BuildVariable& variable = variables[index];
    const bool is_macro = variable.kind == BuildVariable::Kind::macro;
    const std::optional<bool> outcome = binary.find_outcome(variable, result);
    const std::string location = fmt::format(
        "{}:{}", code_.get_source_tree().get_relative_path(variable.file), variable.line);
    // Where the value of a defined macro decides, the condition's own input turns the branch on.
    const bool has_value_test = is_macro && index + 1 < variables.size() &&
                                variables[index + 1].kind == BuildVariable::Kind::condition &&
                                variables[index + 1].span.begin == variable.span.begin;
    const bool only_prints = variable.only_prints && !outcome;
    run.inputs.push_back(
        {.key = {is_macro ? InputKind::macro : InputKind::condition, variable.name},
         .value = variable.value ? 1U : 0U,
         .label = is_macro ? fmt::format("{} (tested at {})", variable.name, location)
                           : "the preprocessor condition at " + location,
         .guards_active_prints = only_prints && (variable.is_taken || has_value_test),
         .guards_skipped_prints = only_prints && !variable.is_taken,
         .guards_absent_code = !variable.is_taken && binary.is_absent(get_branch(variable, result)),
         .is_sole_operand = has_value_test && variables[index + 1].name == variable.name,
         .contradicts_binary = outcome && *outcome != variable.is_taken});
  }
}

void ConfigurationSearch::add_file_inputs(PreprocessedUnit& run, const ParseResult& result,
                                          const Assignment& assignment) {
  const ParseJob& job = run.job;
  SourceTree& tree = code_.get_source_tree();
  const auto add_input = [&](const InputKey& key, std::size_t value_count, std::string label) {
    const auto assignment_entry = assignment.find(key);
    if (value_count > 1) {
      run.inputs.push_back({key,
                            assignment_entry != assignment.end() ? assignment_entry->second : 0,
                            value_count, std::move(label)});
    }
  };
  add_input(get_command_key(job.command.file),
            code_.get_flags().get_commands(job.command.file).size(),
            "compile command for " + tree.get_relative_path(job.command.file));
  if (!job.has_guessed_flags) return;
  if (result.has_openmp_pragma && !job.known_macros.contains("_OPENMP")) {
    const bool is_enabled = std::ranges::contains(job.command.flags, "-fopenmp") &&
                            !std::ranges::contains(job.command.flags, "-fno-openmp");
    run.inputs.push_back({{InputKind::macro, "_OPENMP"}, is_enabled ? 1U : 0U, 2, "_OPENMP"});
  }
  for (const auto& [name, header_path] : result.searched_headers) {
    const auto get_directory = [&](const std::string& file) {
      return file.substr(0, file.size() - name.size() - 1);
    };
    if (!header_path.ends_with("/" + name) ||
        std::ranges::contains(job.known_include_directories, get_directory(header_path)))
      continue;
    const auto [directories, is_new] =
        header_directories_.try_emplace(name, Flags{get_directory(header_path)});
    for (const std::string& file : is_new ? tree.get_files() : Flags{}) {
      if (file.ends_with("/" + name) && tree.get_text(file) != tree.get_text(header_path))
        directories->second.push_back(get_directory(file));
    }
    add_input({InputKind::header, name}, directories->second.size(), "header named " + name);
  }
}

}  // namespace kappa::source_mapper
