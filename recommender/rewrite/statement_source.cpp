#include "recommender/rewrite/statement_source.h"

#include <algorithm>

namespace kappa::recommender {

std::optional<Blocker> check_editable(TransformContext& context,
                                      const source_mapper::Statement& statement) {
  using enum Blocker::Kind;
  using enum Blocker::Remedy;
  const source_mapper::Function& function = *statement.function;
  if (const auto error = context.code.get_errors().find(function.unit);
      error != context.code.get_errors().end())
    return Blocker{parse_error, give_flags, &statement, nullptr, error->second};
  if (!function.unmodelled_pragma.empty())
    return Blocker{unmodelled_pragma, edit_by_hand, &statement, nullptr,
                   function.unmodelled_pragma};
  if (function.has_unknown_effects) return Blocker{unmodelled_function, edit_by_hand, &statement};
  if (context.finder.get_stale_files().contains(function.file))
    return Blocker{stale_file, record_again, &statement};
  if (!context.code.get_source_tree().contains_file(function.file) ||
      !context.code.get_source_tree().get_text(function.file))
    return Blocker{external_file, give_source_directory, &statement};
  if (function.file != function.unit && (function.is_template || !function.is_external) &&
      !context.code.is_closed())
    return Blocker{unknown_instances, check_instances, &statement};
  if (statement.is_from_macro || statement.span.empty())
    return Blocker{macro_code, expand_macro, &statement};
  return std::nullopt;
}

SourceText get_source_text(TransformContext& context, const source_mapper::Statement& statement) {
  const std::string& file = statement.function->file;
  const std::optional<std::string>& text = context.code.get_source_tree().get_text(file);
  return {context.code.get_source_tree().get_relative_path(file),
          text ? std::string_view{*text} : std::string_view{}};
}

SourceRange make_source_range(TransformContext& context, const source_mapper::Statement& first,
                              const source_mapper::Statement& last) {
  return {context.code.get_source_tree().get_relative_path(first.function->file),
          first.function->unit, std::min(first.span.begin, last.span.begin),
          std::max(first.span.end, last.span.end)};
}

}  // namespace kappa::recommender
