// Lays out paragraphs and tables for a terminal or as Markdown. Input is escaped, so it never
// becomes markup or a terminal control sequence.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kappa::base {

struct PageStyle {
  bool colour = false;
  bool markdown = false;
};

enum class TextStyle : char { plain, bold, dim, loss, gain, cause };

/// Accumulates one document. Not thread-safe.
class Page {
 public:
  static constexpr std::size_t width = 100;
  using Row = std::vector<std::string>;

  explicit Page(PageStyle style) : style_{style} {}

  /// Appends `text` to the current line.
  Page& append_text(std::string_view text, TextStyle text_style = TextStyle::plain);
  /// Appends `text` aligned to the right margin, on a new line if it does not fit.
  Page& append_right_aligned(std::string_view text, TextStyle text_style);
  Page& end_line();
  /// Adds a blank line, unless the page is empty or already ends with one.
  void add_blank_line();

  void add_heading(std::string_view text);
  /// Word-wraps `text` after `prefix`. Further lines begin with `continuation_prefix`, or with
  /// spaces if that is empty.
  void add_paragraph(std::string_view text, std::string_view prefix = "",
                     TextStyle text_style = TextStyle::plain,
                     std::string_view continuation_prefix = "");
  /// `rows[0]` is the header. `alignment` has an 'l' (left) or 'r' (right) for each column.
  void add_table(const std::vector<Row>& rows, std::string_view alignment);

  /// Moves the accumulated text out.
  std::string take_text() { return std::move(text_); }

 private:
  void add_markdown_table(const std::vector<Row>& rows, std::string_view alignment);

  PageStyle style_;
  std::string text_;
  std::size_t column_ = 0;
};

}  // namespace kappa::base
