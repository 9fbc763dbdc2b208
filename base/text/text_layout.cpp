#include "base/text/text_layout.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text/plain_text.h"

namespace kappa::base {

namespace {

std::size_t count_columns(std::string_view text) { return count_characters(to_printable(text)); }

// CommonMark lets a backslash precede any punctuation. This escapes the inline markup characters,
// and @, # and $, which code hosts turn into mentions, links and formulas.
std::string escape_markdown(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view{"\\`*_[]<>|&~!@#$"}.contains(c)) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace

Page& Page::append_text(std::string_view text, TextStyle text_style) {
  constexpr std::array codes{"", "1", "2", "1;31", "1;36", "33"};
  const std::string printable_text = to_printable(text);
  if (style_.markdown) {
    text_ += escape_markdown(printable_text);
  } else if (style_.colour && text_style != TextStyle::plain && !printable_text.empty()) {
    text_ += fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(text_style)),
                         printable_text);
  } else {
    text_ += printable_text;
  }
  column_ += count_columns(text);
  return *this;
}

Page& Page::append_right_aligned(std::string_view text, TextStyle text_style) {
  const std::size_t text_width = std::min(width, count_columns(text));
  if (column_ > 0 && column_ + 2 + text_width > width) end_line();
  return append_text(std::string(width - text_width - column_, ' ')).append_text(text, text_style);
}

Page& Page::end_line() {
  while (text_.ends_with(' ')) text_.pop_back();
  text_ += '\n';
  column_ = 0;
  return *this;
}

void Page::add_blank_line() {
  if (!text_.empty() && !text_.ends_with("\n\n")) end_line();
}

void Page::add_heading(std::string_view text) {
  add_blank_line();
  if (style_.markdown) text_ += "### ";
  append_text(text, TextStyle::bold).end_line();
}

void Page::add_paragraph(std::string_view text, std::string_view prefix, TextStyle text_style,
                         std::string_view continuation_prefix) {
  if (style_.markdown) {
    add_blank_line();
    append_text(text, text_style).end_line();
    return;
  }
  const std::size_t indent = count_columns(prefix);
  append_text(prefix, TextStyle::dim);
  std::string line;
  const std::vector<std::string> words = absl::StrSplit(absl::string_view{text.data(), text.size()},
                                                        absl::ByAnyChar(" \n"), absl::SkipEmpty());
  for (const std::string& word : words) {
    if (!line.empty() && indent + count_columns(line) + 1 + count_columns(word) > width) {
      append_text(line, text_style).end_line();
      append_text(continuation_prefix.empty() ? std::string(indent, ' ') : continuation_prefix,
                  TextStyle::dim);
      line.clear();
    }
    line += (line.empty() ? "" : " ") + word;
  }
  append_text(line, text_style).end_line();
}

void Page::add_table(const std::vector<Row>& rows, std::string_view alignment) {
  if (style_.markdown) return add_markdown_table(rows, alignment);
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t column_index = 0; column_index < row.size(); ++column_index) {
      widths.at(column_index) = std::max(widths.at(column_index), count_columns(row[column_index]));
    }
  }
  for (const Row& row : rows) {
    const TextStyle text_style = &row == rows.data() ? TextStyle::dim : TextStyle::plain;
    append_text(" ");
    for (std::size_t column_index = 0; column_index < row.size(); ++column_index) {
      const std::string padding(widths[column_index] - count_columns(row[column_index]), ' ');
      const bool is_right_aligned = alignment[column_index] == 'r';
      append_text("  ")
          .append_text(is_right_aligned ? padding : "")
          .append_text(row[column_index], text_style)
          .append_text(is_right_aligned ? "" : padding);
    }
    end_line();
  }
}

void Page::add_markdown_table(const std::vector<Row>& rows, std::string_view alignment) {
  add_blank_line();
  for (const Row& row : rows) {
    for (const std::string& cell : row) {
      text_ += "| ";
      append_text(cell).append_text(" ");
    }
    text_ += "|\n";
    if (&row != rows.data()) continue;
    for (const char column_alignment : alignment)
      text_ += column_alignment == 'r' ? "|--:" : "|:--";
    text_ += "|\n";
  }
  end_line();
}

}  // namespace kappa::base
