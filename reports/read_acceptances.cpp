#include <fmt/format.h>

#include <algorithm>

#include "base/input_error.h"
#include "pattern-rules/language/toml_file.h"
#include "reports/budget.h"

namespace kappa::reports {

namespace {

std::string format_origin(const toml::source_region& source) {
  return fmt::format("{}:{}", source.path ? *source.path : "", source.begin.line);
}

[[noreturn]] void throw_syntax_error(const toml::source_region& source, std::string_view problem) {
  throw base::InputError{fmt::format("{}: {}", format_origin(source), problem)};
}

std::vector<std::uint32_t> read_ranks(const toml::node& value) {
  constexpr std::string_view problem = "ranks must be a list of numbers, such as [0, 1]";
  const toml::array* list = value.as_array();
  if (list == nullptr || list->empty()) throw_syntax_error(value.source(), problem);
  std::vector<std::uint32_t> ranks;
  for (const toml::node& item : *list) {
    const auto rank = item.value<std::uint32_t>();
    if (!item.is_integer() || !rank) throw_syntax_error(item.source(), problem);
    ranks.push_back(*rank);
  }
  std::ranges::sort(ranks);
  return ranks;
}

Acceptance read_entry(const toml::table& table) {
  Acceptance entry{.reason = "no reason given", .origin = format_origin(table.source())};
  const std::map<std::string_view, std::string*> text_fields{{"rule", &entry.rule},
                                                             {"function", &entry.function},
                                                             {"call", &entry.call},
                                                             {"file", &entry.file},
                                                             {"reason", &entry.reason}};
  for (const auto& [key, value] : table) {
    if (key == "ranks") {
      entry.ranks = read_ranks(value);
      continue;
    }
    const auto text = text_fields.find(key.str());
    if (text == text_fields.end()) {
      throw_syntax_error(
          key.source(),
          fmt::format("'{}' is not one of rule, function, call, file, ranks, reason", key.str()));
    }
    *text->second = value.value_or(std::string{});
    if (text->second->empty())
      throw_syntax_error(value.source(), fmt::format("{} must be a non-empty string", key.str()));
  }
  if (table.size() == (table.contains("reason") ? 1U : 0U)) {
    throw_syntax_error(table.source(),
                       "this would accept everything. Give a rule, function, call, file or ranks");
  }
  return entry;
}

}  // namespace

std::vector<Acceptance> read_acceptances(const std::filesystem::path& file) {
  const toml::table document = pattern_rules::read_toml_file(file);
  std::vector<Acceptance> entries;
  for (const auto& [key, value] : document) {
    if (key != "accept" || !value.is_array_of_tables()) {
      throw_syntax_error(key.source(), "each entry must begin with the line [[accept]]");
    }
    for (const toml::node& table : *value.as_array()) {
      entries.push_back(read_entry(*table.as_table()));
    }
  }
  return entries;
}

}  // namespace kappa::reports
