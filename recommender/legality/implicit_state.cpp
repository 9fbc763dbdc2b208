#include "recommender/legality/implicit_state.h"

#include <algorithm>

#include "recommender/legality/failure_paths.h"
#include "recommender/rewrite/statement_source.h"

namespace kappa::recommender {
namespace {

using Kind = source_mapper::Statement::Kind;
using StatementPredicate = std::function<bool(const source_mapper::Statement&)>;

// The first statement of the program that satisfies `predicate`, or null.
const source_mapper::Statement* find_statement(const source_mapper::Program& program,
                                               const StatementPredicate& predicate) {
  const source_mapper::Statement* found = nullptr;
  for (const auto& [key, function] : program.functions) {
    source_mapper::walk_statements(function->body, [&](const source_mapper::Statement& statement) {
      if (found == nullptr && predicate(statement)) found = &statement;
    });
  }
  return found;
}

bool has_call(const source_mapper::Statement& statement,
              std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(statement.calls, [&](const source_mapper::Call& call) {
    return std::ranges::contains(names, call.name);
  });
}

// Whether `edited` may run before `reader`, with no statement that satisfies `is_reset` between.
bool may_reach(TransformContext& context, const source_mapper::Statement& edited,
               const source_mapper::Statement& reader, const StatementPredicate& is_reset,
               std::set<const source_mapper::Function*>& visited) {
  const auto may_run_edited = [&](const source_mapper::Statement& statement) {
    return source_mapper::is_within(edited, statement) ||
           context.get_effects().get_summary(statement).functions.contains(edited.function);
  };
  for (const source_mapper::Statement* inner = &reader; inner->parent != nullptr;
       inner = inner->parent) {
    const source_mapper::Statement& parent = *inner->parent;
    if (inner == &edited || (parent.kind == Kind::loop && may_run_edited(parent))) return true;
    if (parent.kind == Kind::branch && is_reset(parent)) return false;
    // A jump or an exception may skip a reset.
    if (parent.kind == Kind::label || parent.kind == Kind::switch_or_try) {
      if (may_run_edited(parent.kind == Kind::label ? reader.function->body : parent)) return true;
      continue;
    }
    for (std::size_t index = source_mapper::get_child_index(*inner);
         parent.kind == Kind::block && index-- > 0;) {
      const source_mapper::Statement& earlier = parent.children[index];
      if (may_run_edited(earlier)) return true;
      if (source_mapper::has_entry_label(earlier) && may_run_edited(reader.function->body))
        return true;
      if (is_reset(earlier)) return false;
    }
  }
  const source_mapper::Function& function = *reader.function;
  if (!visited.insert(&function).second || function.name == "main") return false;
  return !context.get_effects().get_points_to().has_known_callers(function) ||
         std::ranges::any_of(
             context.code.get_callers(function), [&](const source_mapper::Call* call) {
               return may_reach(context, edited, *call->statement, is_reset, visited);
             });
}

std::optional<Blocker> check_reads(TransformContext& context,
                                   const source_mapper::Statement& edited, const char* name,
                                   const StatementPredicate& is_read,
                                   const StatementPredicate& is_reset) {
  const source_mapper::Program& program = context.code.get_program();
  const source_mapper::Statement* reader =
      find_statement(program, [&](const source_mapper::Statement& statement) {
        if (!is_read(statement) || is_diagnostic(program, statement)) return false;
        std::set<const source_mapper::Function*> visited;
        return (statement.kind == Kind::loop && source_mapper::is_within(edited, statement)) ||
               context.get_effects().get_summary(statement).functions.contains(edited.function) ||
               may_reach(context, edited, statement, is_reset, visited);
      });
  if (reader == nullptr) return std::nullopt;
  return Blocker{Blocker::Kind::implicit_state, Blocker::Remedy::edit_by_hand, reader, nullptr,
                 name};
}

// Whether `statement` only passes the arguments that satisfy `is_position` on to diagnostics.
bool is_passed_to_diagnostics(
    const source_mapper::Program& program, const source_mapper::Statement& statement,
    const std::function<bool(const source_mapper::Argument&)>& is_position,
    std::set<const source_mapper::Variable*>& visited);

bool is_diagnostic_parameter(const source_mapper::Program& program,
                             const source_mapper::Function& function,
                             const source_mapper::Variable* parameter,
                             std::set<const source_mapper::Variable*>& visited) {
  if (!visited.insert(parameter).second) return true;
  const auto is_parameter = [&](const source_mapper::Argument& argument) {
    return argument.text == parameter->name;
  };
  bool is_only_diagnostic = !function.has_unknown_effects;
  source_mapper::walk_statements(function.body, [&](const source_mapper::Statement& statement) {
    // A constructor's member initialisers are accesses of its body, and have no names.
    const bool uses_parameter =
        std::ranges::contains(statement.referenced_names, parameter->name) ||
        std::ranges::contains(statement.accesses, parameter,
                              [](const source_mapper::Access& access) {
                                return source_mapper::get_base_variable(access.address);
                              });
    is_only_diagnostic &= !uses_parameter || is_diagnostic(program, statement) ||
                          is_passed_to_diagnostics(program, statement, is_parameter, visited);
  });
  return is_only_diagnostic;
}

bool is_passed_to_diagnostics(
    const source_mapper::Program& program, const source_mapper::Statement& statement,
    const std::function<bool(const source_mapper::Argument&)>& is_position,
    std::set<const source_mapper::Variable*>& visited) {
  bool is_passed = false;
  for (const source_mapper::Call& call : statement.calls) {
    const source_mapper::Function* callee = program.find_callee(call);
    if (callee == nullptr) continue;
    for (std::size_t index = 0; index < call.arguments.size(); ++index) {
      if (!is_position(call.arguments[index])) continue;
      if (index >= callee->parameters.size() ||
          !is_diagnostic_parameter(program, *callee, callee->parameters[index], visited))
        return false;
      is_passed = true;
    }
  }
  return is_passed;
}

// Whether the line number that `statement` uses can only reach a diagnostic.
bool has_diagnostic_line_number(const source_mapper::Program& program,
                                const source_mapper::Statement& statement) {
  const auto is_position = [&](const source_mapper::Argument& argument) {
    for (int line = statement.line; line <= statement.last_line; ++line) {
      if (source_mapper::get_constant(argument.value) == line ||
          argument.literal.value_or("").contains(std::to_string(line)))
        return true;
    }
    // A default argument, such as a std::source_location, has no text.
    return argument.text.empty() && !argument.literal && !statement.is_from_macro;
  };
  std::set<const source_mapper::Variable*> visited;
  return has_call(statement, {"__assert_fail"}) || is_diagnostic(program, statement) ||
         is_passed_to_diagnostics(program, statement, is_position, visited);
}

// Whether `edits` to `text` replace a part of `span`, or with `counts_shift` move it to another
// line.
bool changes_position(const std::vector<Replacement>& edits, const std::string& file,
                      std::string_view text, source_mapper::ByteRange span, bool counts_shift) {
  std::ptrdiff_t line_shift = 0;
  for (const Replacement& edit : edits) {
    if (edit.file != file) continue;
    if (edit.offset < span.end && span.begin < edit.offset + edit.length) return true;
    // A statement with no span may follow any edit.
    if (edit.offset > span.begin && !span.empty()) continue;
    line_shift += std::ranges::count(edit.text, '\n') -
                  std::ranges::count(text.substr(edit.offset, edit.length), '\n');
  }
  return counts_shift && line_shift != 0;
}

// Whether `use` lies in a statement that lists it, or only makes the name of a declaration unique.
bool is_modelled_use(const source_mapper::Statement& statement,
                     const source_mapper::PositionUse& use) {
  if (use.offset < statement.span.begin || use.offset >= statement.span.end) return false;
  const auto is_generated_name = [&](const std::string& name) {
    return statement.kind == Kind::simple && name.ends_with(std::to_string(statement.last_line));
  };
  bool is_in_child = false;
  for (const source_mapper::Statement& child : statement.children) {
    if (is_modelled_use(child, use)) return true;
    is_in_child |= child.span.begin > statement.span.begin && child.span.begin <= use.offset &&
                   use.offset < child.span.end;
  }
  return !is_in_child && (std::ranges::contains(statement.referenced_names,
                                                use.is_counter ? "__COUNTER__" : "__LINE__") ||
                          std::ranges::any_of(statement.declared_names, is_generated_name));
}

// A position that reaches a type, an enumerator or an initialiser outside a function must not
// change.
std::optional<Blocker> check_unmodelled_positions(TransformContext& context,
                                                  const std::vector<Replacement>& replacements) {
  for (const source_mapper::PositionUse& use : context.code.get_program().position_uses) {
    const std::string file = context.code.get_source_tree().get_relative_path(use.file);
    if (!std::ranges::contains(replacements, file, &Replacement::file)) continue;
    const std::optional<std::string>& text = context.code.get_source_tree().get_text(use.file);
    const auto& functions = context.code.get_functions_in_file(use.file);
    if (!text || functions.empty() ||
        !changes_position(replacements, file, *text, {use.offset, use.offset + 1},
                          !use.is_counter) ||
        std::ranges::any_of(functions, [&](const source_mapper::Function* function) {
          return is_modelled_use(function->body, use);
        }))
      continue;
    return Blocker{.kind = Blocker::Kind::source_position,
                   .remedy = Blocker::Remedy::edit_by_hand,
                   .statement = &functions.front()->body,
                   .line = 1 + static_cast<int>(std::ranges::count(
                                   std::string_view{*text}.substr(0, use.offset), '\n'))};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Blocker> check_errno_reads(TransformContext& context,
                                         const source_mapper::Statement& edited) {
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  const auto accesses_errno = [&](const source_mapper::Statement& statement, bool writes) {
    return has_call(statement, {"__errno_location"}) &&
           std::ranges::any_of(statement.accesses, [&](const source_mapper::Access& access) {
             return access.is_write == writes &&
                    pointers.may_overlap(
                        pointers.get_accessed_cells(access),
                        pointers.get_targets(
                            context.get_terms().make_internal_global("errno", true)));
           });
  };
  // After input or output, `errno` means something only if that call has set it.
  const auto is_reset = [&](const source_mapper::Statement& statement) {
    return !statement.has_conditional_operator &&
           (accesses_errno(statement, true) ||
            (statement.side_effects & source_mapper::input_output) != 0);
  };
  return check_reads(
      context, edited, "`errno`",
      [&](const source_mapper::Statement& statement) { return accesses_errno(statement, false); },
      is_reset);
}

std::optional<Blocker> check_exception_flag_reads(TransformContext& context,
                                                  const source_mapper::Statement& edited) {
  const auto is_read = [](const source_mapper::Statement& statement) {
    return has_call(statement, {"fetestexcept", "fegetexceptflag", "fegetenv", "feholdexcept",
                                "feupdateenv", "_mm_getcsr", "__builtin_ia32_stmxcsr"});
  };
  return check_reads(context, edited, "the floating-point exception flags", is_read,
                     [](const source_mapper::Statement&) { return false; });
}

std::optional<Blocker> check_source_positions(TransformContext& context,
                                              const std::vector<Replacement>& replacements) {
  const source_mapper::Program& program = context.code.get_program();
  const source_mapper::Statement* user =
      find_statement(program, [&](const source_mapper::Statement& statement) {
        const bool uses_line = std::ranges::contains(statement.referenced_names, "__LINE__");
        if (!uses_line && !std::ranges::contains(statement.referenced_names, "__COUNTER__"))
          return false;
        return changes_position(
                   replacements,
                   context.code.get_source_tree().get_relative_path(statement.function->file),
                   get_source_text(context, statement).get_text(), statement.span, uses_line) &&
               !(uses_line && has_diagnostic_line_number(program, statement));
      });
  if (user == nullptr) return check_unmodelled_positions(context, replacements);
  return Blocker{Blocker::Kind::source_position, Blocker::Remedy::edit_by_hand, user};
}

}  // namespace kappa::recommender
