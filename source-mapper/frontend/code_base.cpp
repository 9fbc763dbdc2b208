#include "source-mapper/frontend/code_base.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/parallel.h"
#include "base/text/function_names.h"
#include "source-mapper/dependence/library_calls.h"
#include "source-mapper/frontend/builds/user_compiler.h"
#include "source-mapper/frontend/outline.h"

namespace kappa::source_mapper {

namespace {

constexpr std::size_t max_units_per_name = 6;

// Recognises `t = a; a = b; b = t;`.
void mark_swaps(Statement& block) {
  for (std::size_t i = 0; i + 2 < block.children.size(); ++i) {
    std::array<ValueFlow*, 3> flows{};
    for (std::size_t k = 0; k < 3; ++k) {
      Statement& statement = block.children[i + k];
      const bool is_copy = statement.kind == Statement::Kind::simple &&
                           statement.flows.size() == 1 && statement.flows[0].value != nullptr &&
                           statement.flows[0].value->op == Op::load &&
                           statement.flows[0].value->is_exact;
      if (is_copy) flows[k] = statement.flows.data();
    }
    if (!std::ranges::contains(flows, nullptr) && flows[0]->value->left == flows[1]->destination &&
        flows[1]->value->left == flows[2]->destination &&
        flows[2]->value->left == flows[0]->destination) {
      flows[1]->kind = flows[2]->kind = ValueFlow::Kind::swap;
      flows[2]->value = flows[0]->value;
    }
  }
}

}  // namespace

CodeBase::CodeBase(const model::Trace& trace, const SourceOptions& options)
    : trace_{trace},
      options_{options},
      tree_{std::make_shared<SourceTree>(trace, options.source_directory)} {
  validate_source_options(options);
  if (!options.build_command) return;
  if (!tree_->get_root()) tree_ = std::make_shared<SourceTree>(trace, ".");
  start_parser();  // so that a build that fails is reported at once
}

CodeBase::CodeBase(const CodeBase& original, ProgramVariant variant)
    : trace_{original.trace_},
      variant_{std::move(variant)},
      tree_{original.tree_},
      parser_{original.parser_},
      flags_{original.flags_} {}

bool CodeBase::start_parser() {
  if (parser_ == nullptr && parser_error_.empty() && tree_->get_root()) {
    parser_ = load_parser(parser_error_);
    if (parser_ != nullptr)
      flags_ = std::make_shared<CompileFlags>(trace_, *tree_, *parser_, options_);
  }
  return parser_ != nullptr;
}

const ParsedUnit* CodeBase::find_unit(const std::string& unit) const {
  const auto entry = units_.find(unit);
  return entry != units_.end() ? &entry->second : nullptr;
}

ParseResult CodeBase::preprocess_unit(ParseJob job) const {
  job.preprocess_only = true;
  return parser_->parse(job);
}

bool CodeBase::is_excluded(const std::string& unit) {
  return variant_.excluded_units.contains(unit) || get_language(unit) == Language::fortran ||
         (!variant_.entry_file.empty() && unit != variant_.entry_file &&
          tree_->has_unconditional_main(unit));
}

void CodeBase::load_units(std::span<const std::string> units) {
  std::vector<std::vector<ParseJob>> jobs_by_unit;
  std::vector<ParsedUnit*> parsed_units;
  for (const std::string& unit : units) {
    if (is_loaded(unit) || is_excluded(unit) || !start_parser()) continue;
    const auto job = variant_.jobs.find(unit);
    jobs_by_unit.push_back(job != variant_.jobs.end() ? std::vector{job->second}
                                                      : flags_->make_jobs(unit));
    parsed_units.push_back(&units_[unit]);
  }
  std::mutex mutex;
  base::for_each_index_with_full_stack(jobs_by_unit.size(), [&](std::size_t item) {
    // Only the attempt with the fewest errors adds functions to the program.
    std::vector<ParseJob>& attempts = jobs_by_unit[item];
    ParseResult& result = parsed_units[item]->result;
    const auto run_parse = [&](ParseJob job, bool lowers_despite_errors) {
      job.program = &program_;
      job.mutex = &mutex;
      job.lowers_despite_errors = lowers_despite_errors;
      result = parser_->parse(job);
    };
    std::size_t best = 0;
    unsigned min_error_count = 0;
    for (std::size_t i = 0; i < attempts.size(); ++i) {
      run_parse(attempts[i], attempts.size() == 1);
      if (i == 0 || result.error_count < min_error_count)
        std::tie(best, min_error_count) = std::pair{i, result.error_count};
      if (result.error_count == 0 || !result.missing_header.empty()) break;
    }
    if (min_error_count > 0 && attempts.size() > 1) run_parse(attempts[best], true);
    parsed_units[item]->job = attempts[best];
    parsed_units[item]->job_index = best;
  });
  for (const ParsedUnit* parsed : parsed_units) {
    const ParseResult& result = parsed->result;
    if (result.error_count > 0) errors_[parsed->job.command.file] = result.first_error;
    for (Function* function : result.functions)
      register_function(*function, result.error_count > 0);
  }
}

void CodeBase::register_function(Function& function, bool has_errors) {
  function.has_unknown_effects |= has_errors;
  walk_statements(function.body, [&](Statement& statement) {
    statement.function = &function;
    for (Statement& child : statement.children) child.parent = &statement;
    for (Call& call : statement.calls) {
      call.statement = &statement;
      if (call.target == Call::Target::library)
        describe_library_call(call, statement, program_.terms);
      if (call.target == Call::Target::user && !call.is_inlined)
        callers_[call.key].push_back(&call);
    }
    if (statement.kind == Statement::Kind::block) mark_swaps(statement);
  });
  if (function.name.empty()) return;
  // Threads finish in any order, and the result must not depend on it.
  for (auto* list : {&functions_by_file_[function.file], &functions_by_name_[function.name]}) {
    const auto get_sort_key = [](const Function* entry) {
      return std::tie(entry->file, entry->line, entry->key);
    };
    list->insert(std::ranges::upper_bound(*list, get_sort_key(&function), {}, get_sort_key),
                 &function);
  }
}

void CodeBase::load_file(const std::string& file, const std::function<bool()>& is_found) {
  if (is_found() || get_language(file) == Language::fortran) return;
  std::vector<std::string> units = tree_->find_units_including(file);
  // A C file that another includes is parsed there.
  if (is_translation_unit(file))
    units.insert(units.empty() ? units.begin() : units.begin() + 1, file);
  units.resize(std::min(units.size(), max_units_per_name));
  if (units.empty()) units.push_back(file);
  for (const std::string& unit : units) {
    load_units({&unit, 1});
    if (is_found()) return;
  }
}

bool CodeBase::may_be_linked(const std::string& unit) {
  // The compile commands may cover only the traced program.
  if (!variant_.entry_file.empty()) return !is_excluded(unit);
  return !tree_->find_files_defining("main").contains(unit) && !is_excluded(unit) &&
         !flags_->is_unlisted(unit);
}

bool CodeBase::is_nearer_to_another_main(const std::string& unit) {
  const Function* main = program_.find_function("main");
  return main != nullptr &&
         std::ranges::any_of(tree_->find_files_defining("main"),
                             [&](const std::string& other_main) {
                               return count_shared_directories(unit, other_main) >
                                      count_shared_directories(unit, main->file);
                             });
}

// Returns the name of a callee that has no parsed body, but occurs in an unparsed unit.
std::optional<std::string> CodeBase::find_unresolved_function() {
  std::set<std::string> unresolved_names;
  for (const auto& [key, calls] : callers_) {
    if (program_.find_function(key) == nullptr) unresolved_names.insert(calls[0]->name);
  }
  for (const std::string& file :
       unresolved_names.empty() ? std::vector<std::string>{} : tree_->get_files()) {
    if (!is_translation_unit(file) || is_loaded(file) || !may_be_linked(file)) continue;
    const auto words = collect_identifiers(read_file(file).value_or(""));
    for (const std::string& name : unresolved_names) {
      if (words.contains(name)) return name;
    }
  }
  return std::nullopt;
}

std::vector<std::string> CodeBase::find_defining_units(const std::string& name) {
  std::vector<std::string> units;
  if (!start_parser()) return units;
  std::set<std::string> candidates;
  for (const std::string& file : tree_->find_files_defining(name)) {
    const std::vector<std::string> includers =
        is_translation_unit(file) ? std::vector{file} : tree_->find_units_including(file);
    // A header that many units include contains inline functions, which are parsed with their
    // callers.
    if (includers.size() <= max_units_per_name)
      candidates.insert(includers.begin(), includers.end());
  }
  std::ranges::copy_if(candidates, std::back_inserter(units),
                       [&](const std::string& file) { return may_be_linked(file); });
  // Of several versions of a function, the trace may say which ran.
  std::vector<std::string> traced_units;
  for (const model::Region& region : trace_.regions) {
    if (units.size() < 2 || !variant_.entry_file.empty() || region.file.empty() ||
        region.name != name)
      continue;
    std::ranges::set_intersection(units, tree_->locate_file(region.file),
                                  std::back_inserter(traced_units));
  }
  if (!traced_units.empty()) units = traced_units;
  // A directory may contain several programs, each with its own version of a file.
  if (traced_units.empty()) {
    std::vector<std::string> nearby_units = units;
    std::erase_if(nearby_units,
                  [&](const std::string& unit) { return is_nearer_to_another_main(unit); });
    if (!nearby_units.empty()) units = nearby_units;
  }
  std::erase_if(units, [&](const std::string& unit) { return is_loaded(unit); });
  return units;
}

const Function* CodeBase::load_callee(const Call& call) {
  if (call.target == Call::Target::user && !call.is_inlined &&
      program_.find_callee(call) == nullptr) {
    const std::vector<std::string> units = find_defining_units(call.name);
    if (units.size() <= max_units_per_name) load_units(units);
  }
  return program_.find_callee(call);
}

std::vector<const Function*> CodeBase::find_reachable_functions(const Function& start) const {
  std::vector<const Function*> functions{&start};
  std::set<const Function*> visited{&start};
  for (std::size_t next = 0; next < functions.size(); ++next) {
    for_each_call(functions[next]->body, [&](const Call& call) {
      const Function* callee = program_.find_callee(call);
      if (callee != nullptr && visited.insert(callee).second) functions.push_back(callee);
    });
  }
  return functions;
}

bool CodeBase::load_callees(const Function& start, bool includes_all_functions) {
  while (true) {
    std::vector<const Function*> callers = find_reachable_functions(start);
    std::set<std::string> names;
    if (includes_all_functions) {
      for (const auto& [key, function] : program_.functions) callers.push_back(function.get());
      for (const auto& [key, name] : program_.indirect_callees) {
        if (program_.find_function(key) == nullptr) names.insert(name);
      }
    }
    for (const Function* caller : callers) {
      for_each_call(caller->body, [&](const Call& call) {
        if (call.target == Call::Target::user && program_.find_function(call.key) == nullptr)
          names.insert(call.name);
      });
    }
    std::set<std::string> required_units;
    for (const std::string& name : names) {
      for (const std::string& unit : find_defining_units(name)) required_units.insert(unit);
    }
    if (required_units.empty()) return true;
    if (units_.size() + required_units.size() > max_units_for_proofs) return false;
    load_units(std::vector<std::string>{required_units.begin(), required_units.end()});
  }
}

const Function* CodeBase::load_main(bool may_parse) {
  if (program_.find_function("main") != nullptr || !may_parse || !tree_->get_root())
    return program_.find_function("main");
  std::vector<std::string> files;
  if (!variant_.entry_file.empty()) files = {variant_.entry_file};
  for (const model::Region& region : trace_.regions) {
    if (files.empty() && base::get_plain_name(region.name) == "main")
      files = tree_->locate_file(region.file);
  }
  if (files.empty()) {
    std::ranges::copy_if(tree_->find_files_defining("main"), std::back_inserter(files),
                         is_translation_unit);
    const std::set<std::string> programs = get_program_names(trace_);
    if (files.size() > 1) {
      std::erase_if(files, [&](const std::string& file) {
        return !programs.contains(std::filesystem::path{file}.stem());
      });
    }
  }
  if (files.size() == 1 && is_translation_unit(files[0])) load_units(files);
  return program_.find_function("main");
}

bool CodeBase::load_variant() {
  if (!variant_.added_unit.empty()) load_units({&variant_.added_unit, 1});
  load_program();
  if (is_closed_) return true;
  return !program_.functions.empty() && load_callees(*program_.functions.begin()->second, true) &&
         errors_.empty() && !find_unresolved_function();
}

void CodeBase::load_program() {
  const Function* main = load_main();
  is_closed_ = false;
  const bool has_multiple_programs = std::ranges::any_of(
      trace_.ranks,
      [&](const model::Rank& rank) { return rank.program != trace_.ranks[0].program; });
  if (main == nullptr || main->has_unknown_effects || has_multiple_programs) {
    open_reason_ = has_multiple_programs ? "the ranks run different programs"
                                         : "the program's main() could not be read";
  } else if (!load_callees(*main, true) || tree_->is_truncated()) {
    open_reason_ = fmt::format("the program has more than {} files", max_units_for_proofs);
  } else if (!errors_.empty()) {
    open_reason_ =
        fmt::format("{} does not parse", tree_->get_relative_path(errors_.begin()->first));
  } else if (const auto name = find_unresolved_function()) {
    open_reason_ = fmt::format("the body of {}() was not found", *name);
  } else {
    is_closed_ = true;
  }
}

bool CodeBase::may_share_memory() {
  if (!may_share_memory_) {
    may_share_memory_ = tree_->contains_text("MPI_Win_") || tree_->contains_text("MAP_SHARED") ||
                        tree_->contains_text("shmat");
  }
  return *may_share_memory_;
}

void CodeBase::check_syntax(std::span<SyntaxCheck> checks) {
  // The first job of a check is the one that was parsed. The others are its remaining compile
  // commands.
  std::vector<std::vector<ParseJob>> jobs;
  for (const SyntaxCheck& check : checks) {
    jobs.push_back({units_.at(check.unit).job});
    for (std::size_t index = 1; index < flags_->get_commands(check.unit).size(); ++index)
      jobs.back().push_back(flags_->make_jobs(check.unit, index)[0]);
  }
  base::for_each_index_with_full_stack(checks.size(), [&](std::size_t item) {
    SyntaxCheck& check = checks[item];
    ParseJob patched = jobs[item][0];
    patched.overlay.insert(check.texts.begin(), check.texts.end());
    check.error = parser_->parse(patched).first_error;
    for (const ParseJob& job : jobs[item]) {
      if (check.error.empty()) check.error = find_compile_error(job, check.texts);
    }
  });
}

}  // namespace kappa::source_mapper
