#include "base/text/function_names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

namespace kappa::base {

namespace {

/// Returns the offset of the keyword `operator` in `name`, or npos.
std::size_t find_operator_offset(std::string_view name) {
  const auto operator_offset = name.find("operator");
  const bool is_word = operator_offset != std::string_view::npos &&
                       (operator_offset == 0 || name[operator_offset - 1] == ':' ||
                        name[operator_offset - 1] == ' ') &&
                       operator_offset + 8 < name.size() &&
                       !absl::ascii_isalnum(name[operator_offset + 8]) &&
                       name[operator_offset + 8] != '_';
  return is_word ? operator_offset : std::string_view::npos;
}

/// Returns the last word of `name` that is outside all brackets and before the parameter list.
std::string find_last_word(std::string_view name) {
  std::string word;
  int depth = 0;
  for (const char character : name) {
    const bool has_name = !word.empty() && word.back() != ':';
    if (depth == 0 && has_name && (character == '(' || character == '.' || character == '[')) break;
    if (character == '<' || character == '(' || character == '{') {
      ++depth;
    } else if (character == '>' || character == ')' || character == '}') {
      --depth;
    } else if (depth == 0 && (character == ' ' || character == '*' || character == '&')) {
      word.clear();
    } else if (depth == 0 && (character != ':' || (!word.empty() && !word.ends_with("::")))) {
      word += character;
    }
  }
  return word;
}

}  // namespace

std::string get_scoped_name(std::string_view name) {
  if (const auto operator_offset = find_operator_offset(name);
      operator_offset != std::string_view::npos) {
    std::string scope = find_last_word(name.substr(0, operator_offset));
    if (!scope.empty() && !scope.ends_with("::"))
      scope += "::";  // the function that encloses a lambda
    return scope.append(
        name.substr(operator_offset, name.find('(', operator_offset + 9) - operator_offset));
  }
  if (name.contains("{lambda")) return "operator()";
  return find_last_word(name.substr(0, std::min(name.find(" [with"), name.find(" @"))));
}

std::string get_plain_name(std::string_view name) {
  const std::string scoped = get_scoped_name(name);
  return scoped.substr(scoped.find_last_of(':', find_operator_offset(scoped)) + 1);
}

bool is_allocator(std::string_view name) {
  constexpr std::array routines{"malloc", "calloc",         "realloc",      "free",
                                "cfree",  "posix_memalign", "aligned_alloc"};
  return name.starts_with("operator new") || name.starts_with("operator delete") ||
         std::ranges::contains(routines, name.starts_with("__libc_") ? name.substr(7) : name);
}

}  // namespace kappa::base
