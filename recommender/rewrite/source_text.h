// Edits that keep a file's own indentation, line ends and comments.
#pragma once

#include "recommender/hint.h"
#include "source-mapper/ir/program.h"

namespace kappa::recommender {

using Lines = std::vector<std::string>;

/// Creates replacements for one file. It never changes the file's text.
class SourceText {
 public:
  /// `file` is relative to the source directory. `text` is its content, and must outlive this
  /// object.
  SourceText(std::string file, std::string_view text);

  std::string_view get_text() const { return text_; }
  std::string get_substring(source_mapper::ByteRange span) const {
    return std::string{span.get_text(text_)};
  }
  /// Returns the file's line ending, LF or CRLF.
  const std::string& get_newline() const { return newline_; }
  /// Returns the leading whitespace of the line that contains `offset`.
  std::string get_indent(std::size_t offset) const;

  Replacement make_replacement(source_mapper::ByteRange span, std::string text) const;
  /// Replaces `statement` by the statements in `lines`, in braces if its position needs them.
  Replacement make_replacement(const source_mapper::Statement& statement, const Lines& lines) const;
  /// Inserts `lines` before `statement` and its comments. The parent of `statement` must be a
  /// block.
  Replacement insert_lines_before(const source_mapper::Statement& statement,
                                  const Lines& lines) const;
  /// Inserts `lines` after `statement` and any comment on its last line.
  Replacement insert_lines_after(const source_mapper::Statement& statement,
                                 const Lines& lines) const;
  /// Removes `statement` with its comments, and stores their text in `removed_text`.
  Replacement remove_statement(const source_mapper::Statement& statement,
                               std::string& removed_text) const;
  /// Adds a clause to a directive.
  Replacement append_clause(const source_mapper::Directive& directive,
                            const std::string& clause) const;
  /// Returns the text of `call` renamed to `name`, with its first `kept_count` arguments followed
  /// by `last_argument`.
  std::string rewrite_call(const source_mapper::Call& call, const std::string& name,
                           std::size_t kept_count, const std::string& last_argument) const;

  /// Returns the number of the first preprocessor line between two offsets that code cannot be
  /// moved across. Pragmas and complete conditionals can be crossed.
  std::optional<int> find_preprocessor_line(std::size_t begin, std::size_t end) const;

 private:
  std::size_t find_line_start(std::size_t offset) const;
  std::size_t find_next_line(std::size_t offset) const;
  bool starts_line(std::size_t offset) const;
  /// Returns the start of the next line, if only whitespace and comments follow `offset` on its
  /// own.
  std::optional<std::size_t> skip_to_next_line(std::size_t offset) const;
  std::string join_as_lines(const Lines& lines, const std::string& indent) const;

  std::string join_in_one_line(const Lines& lines) const;

  std::string file_;
  std::string_view text_;
  std::string newline_;
};

/// Returns `text` with `replacements` applied. They must all be for that text, and must not
/// overlap.
std::string apply_replacements(std::string_view text, std::vector<Replacement> replacements);

}  // namespace kappa::recommender
