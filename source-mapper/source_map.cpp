#include "source-mapper/source_map.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/system_files.h"
#include "source-mapper/call-matching/construct_finder.h"
#include "source-mapper/dependence/mpi_routines.h"

namespace kappa::source_mapper {

struct SourceMap::State {
  State(const model::Trace& trace, const SourceOptions& options)
      : trace{trace}, code{trace, options}, finder{trace, code} {}
  State(State& original, ProgramVariant variant)
      : trace{original.trace},
        code{original.code, std::move(variant)},
        finder{trace, code, &original.finder} {}

  SourceLocation make_source_location(const Construct& construct, Certainty certainty);
  std::optional<SourceLocation> find_recorded_location(model::CallPathId path, bool may_parse);
  std::string get_display_path(const std::string& recorded_file, bool reports_problems);

  const model::Trace& trace;
  CodeBase code;
  ConstructFinder finder;

  // Reasons for inexact locations. Only lookups that may parse add to them.
  std::set<std::string> missing_files;
  std::set<std::string> ambiguous_files;
  std::set<std::string> fortran_files;
  std::set<model::CallPathId> unmapped_paths;
};

SourceLocation SourceMap::State::make_source_location(const Construct& construct,
                                                      Certainty certainty) {
  SourceLocation source_location{
      .file = code.get_source_tree().get_relative_path(construct.get_function().file),
      .line = construct.get_line(),
      .certainty = certainty,
      .function = construct.get_function().name};
  if (construct.call != nullptr) {
    source_location.column = construct.call->column;
    if (const auto mpi = parse_mpi_call(*construct.call)) {
      const bool is_receive =
          mpi->receive.buffer != nullptr && (mpi->kind == MpiCall::Kind::message ||
                                             is_named(mpi->send.buffer->value, "MPI_IN_PLACE"));
      const Argument* buffer = is_receive ? mpi->receive.buffer : mpi->send.buffer;
      if (buffer != nullptr) source_location.buffer = buffer->text;
    }
  } else if (const auto& directive = construct.statement->directive) {
    source_location.clauses =
        absl::StrJoin(directive->clauses, " ",
                      [](std::string* text, const Clause& clause) { *text += clause.text; });
  }
  for (const Statement* ancestor = construct.statement->parent; ancestor != nullptr;
       ancestor = ancestor->parent) {
    if (ancestor->kind == Statement::Kind::loop && !ancestor->is_from_macro)
      source_location.loop_lines.insert(source_location.loop_lines.begin(), ancestor->line);
    if (ancestor->kind == Statement::Kind::branch ||
        ancestor->kind == Statement::Kind::switch_or_try) {
      source_location.branch_lines.insert(source_location.branch_lines.begin(), ancestor->line);
    }
  }
  const Statement& statement = *construct.statement;
  if (statement.directive && !statement.children.empty() && statement.children[0].counter) {
    source_location.loop_lines.push_back(statement.children[0].line);
  }
  return source_location;
}

std::string SourceMap::State::get_display_path(const std::string& recorded_file,
                                               bool reports_problems) {
  const std::vector<std::string>& files = code.get_source_tree().locate_file(recorded_file);
  if (reports_problems && get_language(recorded_file) == Language::fortran)
    fortran_files.insert(recorded_file);
  if (files.size() == 1) return code.get_source_tree().get_relative_path(files[0]);
  if (reports_problems && !base::is_system_file(recorded_file))
    (files.empty() ? missing_files : ambiguous_files).insert(recorded_file);
  return recorded_file;
}

std::optional<SourceLocation> SourceMap::State::find_recorded_location(model::CallPathId path,
                                                                       bool may_parse) {
  const auto get_enclosing_function_name = [&](model::CallPathId current_path) {
    while (current_path != model::root_call_path &&
           trace.get_region(current_path).role != model::Role::user)
      current_path = trace.paths[current_path].parent;
    return current_path == model::root_call_path ? std::string{}
                                                 : trace.get_region(current_path).name;
  };
  const model::CallPathId parent = trace.paths[path].parent;
  if (trace.get_region(path).role == model::Role::omp_implicit_barrier &&
      trace.get_region(parent).line > 0 && model::is_openmp(trace.get_region(parent).role) &&
      (trace.get_region(path).line == 0 ||
       trace.get_region(path).line == trace.get_region(parent).end_line)) {
    path = parent;
  }
  for (model::CallPathId current_path = path; current_path != model::root_call_path;
       current_path = trace.paths[current_path].parent) {
    const model::CallPath& node = trace.paths[current_path];
    const model::Region& region = trace.get_region(current_path);
    const bool is_exact_directive = model::is_openmp(region.role) && region.line > 0;
    const bool has_site = node.site != base::none<std::uint32_t> && trace.sites[node.site].line > 0;
    if (has_site && !is_exact_directive && (current_path == path || region.line <= 0)) {
      return SourceLocation{
          .file = get_display_path(trace.sites[node.site].file, may_parse),
          .line = trace.sites[node.site].line,
          .certainty = current_path == path ? Certainty::recorded : Certainty::function,
          .function = get_enclosing_function_name(node.parent)};
    }
    if (const Function* function =
            region.line <= 0 ? finder.find_function(current_path, may_parse) : nullptr) {
      return SourceLocation{.file = code.get_source_tree().get_relative_path(function->file),
                            .line = function->line,
                            .function = function->name};
    }
    if (region.line <= 0) continue;
    return SourceLocation{.file = get_display_path(region.file, may_parse),
                          .line = region.line,
                          .certainty = current_path == path && is_exact_directive
                                           ? Certainty::recorded
                                           : Certainty::function,
                          .function = get_enclosing_function_name(current_path)};
  }
  if (may_parse && model::is_mpi(trace.get_region(path).role)) unmapped_paths.insert(path);
  return std::nullopt;
}

SourceMap::SourceMap(const model::Trace& trace, const SourceOptions& options)
    : state_{std::make_unique<State>(trace, options)} {}
SourceMap::SourceMap(SourceMap& original, ProgramVariant variant)
    : state_{std::make_unique<State>(*original.state_, std::move(variant))} {}
SourceMap::SourceMap(SourceMap&& other) noexcept = default;
SourceMap::~SourceMap() = default;

CodeBase& SourceMap::get_code_base() { return state_->code; }
ConstructFinder& SourceMap::get_construct_finder() { return state_->finder; }

void SourceMap::split_call_sites(model::Trace& trace, std::span<const model::CallPathId> paths) {
  state_->finder.split_call_sites(trace, paths);
}

std::optional<SourceLocation> SourceMap::find_source_location(model::CallPathId path,
                                                              bool may_parse) {
  if (path == model::root_call_path || path == base::none<model::CallPathId>) return std::nullopt;
  const auto [constructs, is_recorded] = state_->finder.find_constructs(path, may_parse);
  if (constructs.empty()) return state_->find_recorded_location(path, may_parse);
  SourceLocation source_location = state_->make_source_location(
      constructs[0], is_recorded ? Certainty::recorded : Certainty::matched);
  const bool is_single_line = std::ranges::all_of(constructs, [&](const Construct& other) {
    return other.get_line() == source_location.line &&
           other.get_function().file == constructs[0].get_function().file;
  });
  if (is_single_line) return source_location;
  source_location.certainty = Certainty::candidate;
  for (const Construct& construct : constructs) {
    source_location.candidates.push_back(
        {state_->code.get_source_tree().get_relative_path(construct.get_function().file),
         construct.get_line()});
  }
  return source_location;
}

std::optional<SourceLocation> SourceMap::find_loop_location(model::CallPathId path) {
  if (path == model::root_call_path || path == base::none<model::CallPathId>) return std::nullopt;
  for (const model::CallPathId current_path : state_->trace.paths.get_path_nodes(path)) {
    for (const Construct& construct : state_->finder.find_constructs(current_path).constructs) {
      std::vector<const Statement*> steps;
      steps.reserve(construct.call_chain.size() + 1);
      for (const Call* call : construct.call_chain) steps.push_back(call->statement);
      steps.push_back(construct.statement);
      for (const Statement* step : steps) {
        const Statement* loop = nullptr;
        for (; step != nullptr; step = step->parent) {
          if (step->kind == Statement::Kind::loop && (step->side_effects & computes) != 0)
            loop = step;
        }
        if (loop != nullptr) return state_->make_source_location({loop}, Certainty::matched);
      }
    }
  }
  return std::nullopt;
}

bool SourceMap::is_implicit_barrier(model::CallPathId path) {
  const std::vector<Construct> constructs = state_->finder.find_constructs(path).constructs;
  return !constructs.empty() && std::ranges::all_of(constructs, [](const Construct& construct) {
    return construct.statement->directive &&
           !construct.statement->directive->has_kind(Directive::Kind::barrier);
  });
}

std::optional<std::filesystem::path> SourceMap::get_root() const {
  return state_->code.get_source_tree().get_root();
}

std::optional<std::string> SourceMap::get_text(const std::string& file) {
  SourceTree& tree = state_->code.get_source_tree();
  if (!tree.get_root() || get_language(file) == Language::other) return std::nullopt;
  // A path in a trace must not expose a file outside the source directory, unless that was parsed.
  const std::string path = (*tree.get_root() / file).lexically_normal();
  return tree.contains_file(path) || !state_->code.get_functions_in_file(path).empty()
             ? tree.get_text(path)
             : std::nullopt;
}

std::vector<SourceMap::Note> SourceMap::get_notes() const {
  State& state = *state_;
  SourceTree& tree = state.code.get_source_tree();
  std::vector<Note> notes;
  const auto add_note = [&](const char* kind, const auto& items, const auto& message) {
    if (!items.empty()) notes.push_back({kind, items.size(), message(*items.begin())});
  };
  const std::string_view line_advice =
      state.trace.creator == "Kappa"
          ? "In a program built with -g, the trace holds each call's line."
          : "`kappa record` of a program built with -g stores each call's line.";
  add_note("source-not-found", state.missing_files, [&](const std::string& file) {
    return fmt::format(
        "{} was not found{}, so its places are only as exact as the trace. Name its directory "
        "with --source DIR to get the calls' own lines, hints that name your variables, and "
        "patches.",
        file, tree.is_root_explicit() ? " under " + tree.get_root()->string() : "");
  });
  add_note("source-ambiguous", state.ambiguous_files, [&](const std::string& file) {
    const auto& files = tree.locate_file(file);
    return fmt::format(
        "{} could be {} or {}. Name the directory of the one that ran with --source DIR.", file,
        tree.get_relative_path(files[0]), tree.get_relative_path(files[1]));
  });
  add_note("fortran-source", state.fortran_files, [&](const std::string& file) {
    return fmt::format(
        "{} is Fortran, which Kappa does not parse, so its places are only as exact as the "
        "trace and there are no patches. {}",
        file, line_advice);
  });
  add_note("no-source-lines", state.unmapped_paths, [&](model::CallPathId) {
    return fmt::format(
        "The trace names no function or file for some calls. With --source DIR, Kappa follows the "
        "calls from the one main() in that directory. {}",
        line_advice);
  });
  add_note("source-errors", state.code.get_errors(), [&](const auto& error) {
    return fmt::format(
        "{} does not parse ({}). Its lines may be inexact, and it gets no patches. "
        "Give the build's command with --build, or its compile_commands.json with -p BUILD_DIR.",
        tree.get_relative_path(error.first), error.second);
  });
  add_note("source-changed", state.finder.get_stale_files(), [&](const std::string& file) {
    return fmt::format(
        "{} has changed since the run: its lines are not those in the trace. It gets no patches. "
        "Record the program again.",
        tree.get_relative_path(file));
  });
  if (!state.code.get_parser_error().empty()) {
    notes.push_back(
        {"no-parser", 1,
         fmt::format("Sources were not parsed ({}), so places are only as exact as the trace. "
                     "Install Clang 22's libraries and build Kappa with them to get more.",
                     state.code.get_parser_error())});
  }
  return notes;
}

}  // namespace kappa::source_mapper
