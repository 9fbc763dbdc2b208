#include "recommender/statement_description.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

namespace kappa::recommender {

std::string quote_expression(std::string_view text) {
  if (const auto cast_end = text.find("*)");
      text.starts_with('(') && cast_end == text.find(')') - 1)
    text.remove_prefix(cast_end + 2);
  std::string result{text};
  std::ranges::replace_if(result, absl::ascii_isspace, ' ');
  absl::RemoveExtraAsciiWhitespace(&result);
  if (result.starts_with('&') && result.ends_with("[0]")) result.resize(result.size() - 3);
  if (result.starts_with('&')) result.erase(0, 1);
  if (result.ends_with(".data()")) result.resize(result.size() - 7);
  return "`" + result + "`";
}

std::string get_relative_path(TransformContext& context,
                              const source_mapper::Statement& statement) {
  return context.code.get_source_tree().get_relative_path(statement.function->file);
}

std::string format_line_reference(TransformContext& context,
                                  const source_mapper::Statement& statement, int line,
                                  const source_mapper::Statement* origin) {
  if (origin == nullptr || origin->function->file == statement.function->file)
    return fmt::format("line {}", line);
  return fmt::format("{}:{}", get_relative_path(context, statement), line);
}

std::string describe_statement(TransformContext& context, const source_mapper::Statement& statement,
                               const source_mapper::Statement* origin) {
  const std::string line_reference =
      format_line_reference(context, statement, statement.line, origin);
  if (statement.directive)
    return fmt::format("the `omp {}` at {}", statement.directive->name, line_reference);
  if (statement.kind == source_mapper::Statement::Kind::loop && !statement.is_from_macro)
    return "the loop at " + line_reference;
  if (statement.kind == source_mapper::Statement::Kind::branch && !statement.is_from_macro)
    return "the `if` at " + line_reference;
  for (auto call = statement.calls.rbegin(); call != statement.calls.rend(); ++call) {
    if (call->is_implicit || call->is_inlined || call->name.empty() ||
        call->name.starts_with("operator"))
      continue;
    return fmt::format("{}{} at {}", call->name, call->name.starts_with("MPI_") ? "" : "()",
                       line_reference);
  }
  return line_reference.starts_with("line") ? line_reference : "the statement at " + line_reference;
}

Remark make_remark(TransformContext& context, const source_mapper::Statement& statement,
                   std::string text) {
  return {get_relative_path(context, statement), statement.line, std::move(text)};
}

}  // namespace kappa::recommender
