#include "source-mapper/frontend/outline.h"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace kappa::source_mapper {
namespace {

bool is_word_character(char character) {
  return absl::ascii_isalnum(character) || character == '_';
}

std::string_view take_word(std::string_view& text) {
  const std::string_view word =
      text.substr(0, std::ranges::find_if_not(text, is_word_character) - text.begin());
  text.remove_prefix(word.size());
  return word;
}

void skip_past_delimiter(std::string_view& text, std::string_view end) {
  const std::size_t position = text.find(end);
  text.remove_prefix(position == std::string_view::npos ? text.size() : position + end.size());
}

void skip_literal(std::string_view& text) {
  std::size_t position = 1;
  while (position < text.size() && text[position] != text[0] && text[position] != '\n')
    position += text[position] == '\\' ? 2 : 1;
  text.remove_prefix(std::min(position + 1, text.size()));
}

// `conditions` has an entry for each open #if: the single macro that it requires, or "".
void read_directive(std::string_view line, std::vector<std::string>& conditions, Outline& result) {
  line.remove_prefix(std::min(line.find_first_not_of("# \t"), line.size()));
  const std::string_view name = take_word(line);
  line = line.substr(0, std::min(line.find("//"), line.find("/*")));
  if (name.starts_with("if")) {
    auto words = collect_identifiers(line);
    words.erase("defined");
    const bool tests_one_macro = name != "ifndef" && words.size() == 1 &&
                                 line.find_first_of("!=<") == std::string_view::npos;
    conditions.push_back(tests_one_macro && !words.begin()->starts_with('_') ? *words.begin() : "");
  } else if (name.starts_with("el") && !conditions.empty()) {
    conditions.back().clear();
  } else if (name == "endif" && !conditions.empty()) {
    conditions.pop_back();
  } else if (const auto open = line.find_first_of("\"<");
             name == "include" && open != std::string_view::npos) {
    line.remove_prefix(open + 1);
    result.includes.emplace_back(line.substr(0, line.find_first_of("\">")));
    if (result.includes.back() == "mpi.h" && !conditions.empty() && !conditions.back().empty()) {
      result.mpi_guard_macros.push_back(conditions.back());
    }
  }
}

}  // namespace

// A definition is a name, a bracketed list, perhaps some words, and then `{` or a constructor's
// `:`.
Outline scan_outline(std::string_view text) {
  Outline result;
  std::vector<std::string> conditions;
  std::vector<std::string_view> open_calls;
  std::string_view word;
  std::string_view closed_call;
  while (!text.empty()) {
    const char character = text[0];
    if (is_word_character(character)) {
      word = take_word(text);
      if (word == "operator") result.functions.emplace(word);
    } else if (text.starts_with("//") || text.starts_with("/*")) {
      skip_past_delimiter(text, text[1] == '/' ? "\n" : "*/");
    } else if (character == '"' || character == '\'') {
      skip_literal(text);
    } else if (character == '#') {
      read_directive(text.substr(0, text.find('\n')), conditions, result);
      skip_past_delimiter(text, "\n");
    } else {
      if (character == '(') open_calls.push_back(word);
      if (character == ')' && !open_calls.empty()) {
        const bool is_qualifier = open_calls.back() == "throw" || open_calls.back() == "noexcept";
        if (!is_qualifier) closed_call = open_calls.back();
        open_calls.pop_back();
      }
      if ((character == '{' || character == ':') && !closed_call.empty())
        result.functions.emplace(closed_call);
      if (character == '{' && closed_call == "main")
        result.has_unconditional_main |= conditions.empty();
      if (character == '{' || character == ';' || character == '}' || character == ',')
        closed_call = {};
      if (!absl::ascii_isspace(character)) word = {};
      text.remove_prefix(1);
    }
  }
  return result;
}

std::set<std::string, std::less<>> collect_identifiers(std::string_view text) {
  std::set<std::string, std::less<>> words;
  while (!text.empty()) {
    const std::string_view word = take_word(text);
    if (word.empty()) {
      text.remove_prefix(1);
    } else if (!absl::ascii_isdigit(word[0])) {
      words.emplace(word);
    }
  }
  return words;
}

}  // namespace kappa::source_mapper
