#include "base/text/plain_text.h"

#include <fmt/format.h>
#include <utf8.h>

#include <iterator>

namespace kappa::base {

namespace {

std::string escape_control_characters(std::string_view raw, std::string_view allowed_controls) {
  const std::string text = to_valid_utf8(raw);
  std::string escaped;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const auto byte = static_cast<unsigned char>(text[offset]);
    if (byte == 0xC2 && static_cast<unsigned char>(text[offset + 1]) < 0xA0) {  // U+0080 to U+009F
      escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++offset]));
    } else if ((byte < 0x20 || byte == 0x7F) &&
               allowed_controls.find(text[offset]) == std::string_view::npos) {
      escaped += fmt::format("\\x{:02x}", byte);
    } else {
      escaped += text[offset];
    }
  }
  return escaped;
}

}  // namespace

std::string to_valid_utf8(std::string_view text) {
  std::string valid;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

std::size_t count_characters(std::string_view text) {
  return utf8::distance(text.begin(), text.end());
}

std::string to_printable(std::string_view text) { return escape_control_characters(text, ""); }
std::string to_printable_lines(std::string_view text) {
  return escape_control_characters(text, "\n\t");
}

std::string truncate_middle(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return std::string{text};
  const auto find_character_start = [&](std::size_t offset) {
    while (offset > 0 && (text[offset] & 0xC0) == 0x80) --offset;
    return offset;
  };
  return fmt::format("{}...{}", text.substr(0, find_character_start(limit * 2 / 3)),
                     text.substr(find_character_start(text.size() - limit / 4)));
}

}  // namespace kappa::base
