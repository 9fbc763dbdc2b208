#include "recommender/rewrite/source_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

namespace kappa::recommender {
namespace {

constexpr auto npos = std::string_view::npos;

std::string_view trim_whitespace(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

// The name of a preprocessor line's directive, or nothing.
std::string_view get_directive_name(std::string_view line) {
  line = trim_whitespace(line);
  if (!line.starts_with('#')) return {};
  line = trim_whitespace(line.substr(1));
  return line.substr(0, std::ranges::find_if_not(line, absl::ascii_isalpha) - line.begin());
}

}  // namespace

SourceText::SourceText(std::string file, std::string_view text)
    : file_{std::move(file)}, text_{text} {
  const std::size_t first = text.find('\n');
  newline_ = first != npos && first > 0 && text[first - 1] == '\r' ? "\r\n" : "\n";
}

std::size_t SourceText::find_line_start(std::size_t offset) const {
  return offset == 0 ? 0 : text_.rfind('\n', offset - 1) + 1;
}

std::size_t SourceText::find_next_line(std::size_t offset) const {
  const std::size_t end = text_.find('\n', offset);
  return end == npos ? text_.size() : end + 1;
}

std::string SourceText::get_indent(std::size_t offset) const {
  const std::size_t start = find_line_start(offset);
  return get_substring({start, std::min(text_.find_first_not_of(" \t", start), text_.size())});
}

bool SourceText::starts_line(std::size_t offset) const {
  return find_line_start(offset) + get_indent(offset).size() >= offset;
}

std::optional<std::size_t> SourceText::skip_to_next_line(std::size_t offset) const {
  while ((offset = text_.find_first_not_of(" \t\r", offset)) != npos) {
    const std::string_view rest = text_.substr(offset);
    if (rest.starts_with('\n') || rest.starts_with("//")) {
      const bool is_continued =
          trim_whitespace(source_mapper::ByteRange{offset, find_next_line(offset)}.get_text(text_))
              .ends_with('\\');
      return is_continued ? std::nullopt : std::optional{find_next_line(offset)};
    }
    offset = rest.starts_with("/*") ? text_.find("*/", offset + 2) : npos;
    if (offset == npos) break;
    offset += 2;
  }
  return std::nullopt;
}

std::string SourceText::join_as_lines(const Lines& lines, const std::string& indent) const {
  std::string text;
  for (const std::string& line : lines) text += indent + line + newline_;
  return text;
}

std::string SourceText::join_in_one_line(const Lines& lines) const {
  return absl::StrJoin(lines, " ", [&](std::string* text, const std::string& line) {
    *text += line.find("//") == npos ? line : line + newline_;
  });
}

Replacement SourceText::make_replacement(source_mapper::ByteRange span, std::string text) const {
  return {file_, span.begin, span.end - span.begin, std::move(text)};
}

Replacement SourceText::make_replacement(const source_mapper::Statement& statement,
                                         const Lines& lines) const {
  const bool in_block = statement.parent->kind == source_mapper::Statement::Kind::block;
  const std::string gap = in_block && starts_line(statement.span.begin)
                              ? newline_ + get_indent(statement.span.begin)
                              : " ";
  const std::string text = absl::StrJoin(lines, gap);
  return make_replacement(statement.span,
                          in_block || lines.size() == 1 ? text : "{ " + text + " }");
}

namespace {

// A directive is often in the first column, so the code's indentation is that of its statement.
std::size_t find_code_begin(const source_mapper::Statement& statement) {
  if (!statement.directive) return statement.span.begin;
  if (!statement.children.empty()) return find_code_begin(statement.children[0]);
  const auto& siblings = statement.parent->children;
  const auto first_code_sibling = std::ranges::find_if(
      siblings, [](const source_mapper::Statement& other) { return !other.directive; });
  return (first_code_sibling != siblings.end() ? *first_code_sibling : statement).span.begin;
}

}  // namespace

Replacement SourceText::insert_lines_before(const source_mapper::Statement& statement,
                                            const Lines& lines) const {
  const std::size_t child_index = source_mapper::get_child_index(statement);
  auto offset =
      skip_to_next_line(child_index > 0 ? statement.parent->children[child_index - 1].span.end
                                        : statement.parent->span.begin + 1);
  if (!offset || *offset > statement.span.begin) {
    const bool has_own_line = starts_line(statement.span.begin);
    const std::size_t begin =
        has_own_line ? find_line_start(statement.span.begin) : statement.span.begin;
    return make_replacement(
        {begin, begin}, has_own_line ? join_as_lines(lines, get_indent(find_code_begin(statement)))
                                     : join_in_one_line(lines) + " ");
  }
  // Comments and pragmas belong to the statement below them, and conditions to neither. A
  // conditional that ends in a pragma belongs to the statement as a whole.
  bool blank_only = true;
  bool follows_pragma = false;
  std::vector<std::size_t> conditional_offsets;  // `offset` before each open conditional
  for (std::size_t line = *offset; find_next_line(line) <= statement.span.begin;
       line = find_next_line(line)) {
    const std::string_view content =
        trim_whitespace(source_mapper::ByteRange{line, find_next_line(line)}.get_text(text_));
    const std::string_view name = get_directive_name(content);
    blank_only &= content.empty();
    follows_pragma =
        name == "pragma" || (follows_pragma && !content.ends_with(';') && !content.ends_with('}'));
    if (name.starts_with("if")) conditional_offsets.push_back(*offset);
    if (name == "endif" && !conditional_offsets.empty()) {
      if (follows_pragma) offset = conditional_offsets.back();
      conditional_offsets.pop_back();
    }
    if (blank_only ||
        (!name.empty() && !follows_pragma &&
         skip_to_next_line(line + get_indent(line).size() + content.find(name) + name.size()))) {
      offset = find_next_line(line);
    }
  }
  return make_replacement({*offset, *offset},
                          join_as_lines(lines, get_indent(find_code_begin(statement))));
}

Replacement SourceText::insert_lines_after(const source_mapper::Statement& statement,
                                           const Lines& lines) const {
  const auto offset = skip_to_next_line(statement.span.end);
  if (!offset)
    return make_replacement({statement.span.end, statement.span.end},
                            " " + join_in_one_line(lines));
  return make_replacement({*offset, *offset},
                          join_as_lines(lines, get_indent(find_code_begin(statement))));
}

Replacement SourceText::remove_statement(const source_mapper::Statement& statement,
                                         std::string& removed_text) const {
  const auto end = skip_to_next_line(statement.span.end);
  if (!end || !starts_line(statement.span.begin)) {
    removed_text = get_substring(statement.span);
    return make_replacement(statement.span, "");
  }
  std::size_t begin = find_line_start(statement.span.begin);
  while (begin > 0) {
    const std::string_view previous_line = trim_whitespace(
        source_mapper::ByteRange{find_line_start(begin - 1), begin}.get_text(text_));
    const bool is_comment = previous_line.starts_with("//")
                                ? previous_line.find("*/") == npos
                                : previous_line.starts_with("/*") &&
                                      previous_line.find("*/") + 2 == previous_line.size();
    if (!is_comment) break;
    begin = find_line_start(begin - 1);
  }
  removed_text = trim_whitespace(source_mapper::ByteRange{begin, *end}.get_text(text_));
  return make_replacement({begin, *end}, "");
}

Replacement SourceText::append_clause(const source_mapper::Directive& directive,
                                      const std::string& clause) const {
  std::size_t end = directive.name_span.end;
  for (const source_mapper::Clause& existing_clause : directive.clauses)
    end = std::max(end, existing_clause.span.end);
  return make_replacement({end, end}, " " + clause);
}

std::string SourceText::rewrite_call(const source_mapper::Call& call, const std::string& name,
                                     std::size_t kept_count,
                                     const std::string& last_argument) const {
  const std::size_t end = call.arguments[kept_count - 1].span.end;
  const std::string comma =
      kept_count > 1 && text_[call.arguments[kept_count - 1].span.begin - 1] == ',' ? "," : ", ";
  const std::string rest = kept_count < call.arguments.size()
                               ? get_substring({end, call.arguments[kept_count].span.begin}) +
                                     last_argument +
                                     get_substring({call.arguments.back().span.end, call.span.end})
                               : comma + last_argument + get_substring({end, call.span.end});
  std::string text = get_substring({call.span.begin, call.name_span.begin}) + name +
                     get_substring({call.name_span.end, end}) + rest;
  // Lines that were aligned with the first argument stay so.
  const std::size_t first = call.arguments[0].span.begin;
  const std::string aligned = "\n" + std::string(first - find_line_start(first), ' ');
  if (name.size() > call.name.size() && !starts_line(first)) {
    text = absl::StrReplaceAll(
        text, {{aligned, aligned + std::string(name.size() - call.name.size(), ' ')}});
  }
  return text;
}

std::optional<int> SourceText::find_preprocessor_line(std::size_t begin, std::size_t end) const {
  std::vector<std::size_t> open_conditionals;
  const auto get_line_number = [&](std::size_t offset) {
    return static_cast<int>(std::count(text_.begin(), text_.begin() + offset, '\n')) + 1;
  };
  for (std::size_t line = starts_line(begin) ? find_line_start(begin) : find_next_line(begin);
       line < end; line = find_next_line(line)) {
    const std::string_view name =
        get_directive_name(source_mapper::ByteRange{line, find_next_line(line)}.get_text(text_));
    if (name.empty() || name == "pragma") continue;
    if (name.starts_with("if")) {
      open_conditionals.push_back(line);
    } else if (open_conditionals.empty() || !(name.starts_with("el") || name == "endif")) {
      return get_line_number(line);
    } else if (name == "endif") {
      open_conditionals.pop_back();
    }
  }
  return open_conditionals.empty() ? std::nullopt
                                   : std::optional{get_line_number(open_conditionals.back())};
}

std::string apply_replacements(std::string_view text, std::vector<Replacement> replacements) {
  std::ranges::stable_sort(replacements, {}, [](const Replacement& edit) {
    return std::pair{edit.offset, edit.length};
  });
  std::string result;
  std::size_t copied_size = 0;
  for (const Replacement& edit : replacements) {
    result += text.substr(copied_size, edit.offset - copied_size);
    result += edit.text;
    copied_size = edit.offset + edit.length;
  }
  return result += text.substr(copied_size);
}

}  // namespace kappa::recommender
