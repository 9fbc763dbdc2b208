#include "pattern-rules/language/toml_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <optional>
#include <vector>

#include "base/input_error.h"

namespace kappa::pattern_rules {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_depth = 64;
constexpr std::size_t max_file_bytes = std::size_t{64} << 20;

std::string read_text(const fs::path& file) {
  std::ifstream stream{file, std::ios::binary};
  std::string text;
  for (std::array<char, 65536> block{}; stream && text.size() <= max_file_bytes;) {
    stream.read(block.data(), block.size());
    text.append(block.data(), stream.gcount());
  }
  if (text.size() > max_file_bytes) {
    throw base::InputError{fmt::format("{}: the file is larger than {} MiB, which is Kappa's limit",
                                       file.string(), max_file_bytes >> 20)};
  }
  if (!stream.eof()) {
    throw base::InputError{
        fmt::format("{}: this file cannot be read: {}", file.string(), std::strerror(errno))};
  }
  return text;
}

/// Returns the offset of the last character of the string whose opening quote is at `begin`.
std::size_t find_string_end(std::string_view text, std::size_t begin) {
  const char quote = text[begin];
  const std::string triple_quote(3, quote);
  const bool is_multiline = text.substr(begin).starts_with(triple_quote);
  for (std::size_t offset = begin + (is_multiline ? 3 : 1); offset < text.size(); ++offset) {
    if (text[offset] == '\\' && quote == '"') {
      ++offset;
    } else if (!is_multiline && text[offset] == quote) {
      return offset;
    } else if (is_multiline && text.substr(offset).starts_with(triple_quote)) {
      // Up to two quotes before the delimiter belong to the string.
      return std::min(text.find_first_not_of(quote, offset), text.size()) - 1;
    }
  }
  return text.size();
}

/// Returns the offset at which brackets and dotted keys first nest deeper than `max_depth`.
/// toml++ limits only nested values, and overflows the stack on a key of many parts.
std::optional<std::size_t> find_excess_nesting(std::string_view text) {
  std::vector<std::size_t> bracket_depths;  // the depth just inside each open bracket
  std::size_t depth = 0;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const char character = text[offset];
    if (character == '"' || character == '\'') {
      offset = find_string_end(text, offset);
    } else if (character == '#') {
      offset = std::min(text.find('\n', offset), text.size()) - 1;
    } else if (character == '.') {
      ++depth;
    } else if (character == '[' || character == '{') {
      bracket_depths.push_back(++depth);
    } else if ((character == ']' || character == '}') && !bracket_depths.empty()) {
      depth = bracket_depths.back() - 1;
      bracket_depths.pop_back();
    } else if (character == ',' || character == '\n') {
      depth = bracket_depths.empty() ? 0 : bracket_depths.back();
    }
    if (depth > max_depth) return offset;
  }
  return std::nullopt;
}

}  // namespace

toml::table read_toml_file(const fs::path& file) {
  const std::string text = read_text(file);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw base::InputError{
        fmt::format("{}:1: the file is UTF-16; save it as UTF-8", file.string())};
  }
  if (const auto offset = find_excess_nesting(text)) {
    throw base::InputError{fmt::format(
        "{}:{}: keys and values are nested more than {} deep", file.string(),
        1 + std::ranges::count(std::string_view{text}.substr(0, *offset), '\n'), max_depth)};
  }
  try {
    return toml::parse(text, file.string());
  } catch (const toml::parse_error& error) {
    throw base::InputError{fmt::format(
        "{}:{}: {}", file.string(), std::max(1U, error.source().begin.line), error.description())};
  }
}

}  // namespace kappa::pattern_rules
