// Sanitises text from traces and source files for display.
#pragma once

#include <string>
#include <string_view>

namespace kappa::base {

/// Returns `text` with each byte that is not part of valid UTF-8 replaced by U+FFFD.
std::string to_valid_utf8(std::string_view text);

/// Returns the number of code points in `text`, which must be valid UTF-8.
std::size_t count_characters(std::string_view text);

/// Returns `text` as one line of valid UTF-8, with control characters escaped as in \x1b.
std::string to_printable(std::string_view text);

/// Like `to_printable`, but keeps line breaks and tabs.
std::string to_printable_lines(std::string_view text);

/// Replaces the middle of `text` with "..." if it is longer than `limit` bytes. Never splits a
/// UTF-8 sequence.
std::string truncate_middle(std::string_view text, std::size_t limit);

}  // namespace kappa::base
