// Parses and validates rule files. Each error names the file and line.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/input_error.h"
#include "pattern-rules/diagnosis.h"
#include "pattern-rules/language/rule_base.h"
#include "pattern-rules/language/toml_file.h"

namespace kappa::pattern_rules {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string_view>;

// In the order of Edit::Kind and of Target.
const Names edit_names{"scale",     "balance",    "free-network", "start-earlier", "finish-later",
                       "drop-wait", "reschedule", "set-workers",  "split-items"};
const Names target_names{"call",          "start",         "partner",    "members", "causes",
                         "shared-causes", "serial-causes", "task-calls", "line"};

std::string format_location(const toml::source_region& source) {
  return fmt::format("{}:{}", source.path ? *source.path : "", source.begin.line);
}

[[noreturn]] void throw_input_error(const std::string& location, std::string_view problem) {
  throw base::InputError{fmt::format("{}: {}", location, problem)};
}

/// Returns the index of `input` in `names`. Otherwise throws an error at `location` that calls
/// `input` a `noun` and suggests the nearest name.
std::size_t get_name_index(const Names& names, std::string_view input, std::string_view noun,
                           const std::string& location) {
  const auto entry = std::ranges::find(names, input);
  if (entry == names.end()) {
    throw_input_error(location, fmt::format("there is no {} '{}'. Did you mean '{}'?", noun, input,
                                            find_nearest_name(input, names)));
  }
  return entry - names.begin();
}

void check_placeholders(std::string_view text, const std::string& location) {
  Names names{trace_placeholders.begin(), trace_placeholders.end()};
  names.append_range(source_placeholders);
  for (const FactInfo& fact : fact_table) names.push_back(fact.name);
  for (auto open = text.find('{'); open != text.npos; open = text.find('{', open + 1)) {
    const auto close = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", open + 1);
    if (close != text.npos && text[close] == '}' && close > open + 1) {
      get_name_index(names, text.substr(open + 1, close - open - 1), "placeholder", location);
    }
  }
}

/// One table of a rule file.
class RuleTable {
 public:
  RuleTable(const toml::table& table, const Names& keys) : table_{table} {
    for (const auto& [key, value] : table)
      get_name_index(keys, key, "key", format_location(key.source()));
  }

  bool has_key(std::string_view key) const { return table_.contains(key); }
  std::string get_location(std::string_view key = "") const {
    return format_location(has_key(key) ? table_.get(key)->source() : table_.source());
  }

  std::string get_text(std::string_view key) const {
    if (!has_key(key)) throw_input_error(get_location(), fmt::format("'{}' is missing.", key));
    const auto value = table_[key].value_exact<std::string>();
    if (!value)
      throw_input_error(get_location(key), fmt::format("'{}' must be text in quotes.", key));
    std::string text = *value;
    std::ranges::replace_if(text, absl::ascii_isspace, ' ');
    absl::RemoveExtraAsciiWhitespace(&text);
    if (text.empty()) throw_input_error(get_location(key), fmt::format("'{}' is empty.", key));
    return text;
  }
  std::string get_text_with_placeholders(std::string_view key) const {
    std::string result = get_text(key);
    check_placeholders(result, get_location(key));
    return result;
  }
  std::vector<std::string> get_text_list(std::string_view key) const {
    const toml::array* list = table_[key].as_array();
    if (list == nullptr) return {get_text(key)};
    if (!list->is_homogeneous<std::string>()) {
      throw_input_error(get_location(key), fmt::format("'{}' must list names in quotes.", key));
    }
    std::vector<std::string> texts;
    for (const toml::node& item : *list) texts.push_back(item.as_string()->get());
    return texts;
  }
  bool get_flag(std::string_view key, bool default_value) const {
    if (has_key(key) && !table_[key].is_boolean()) {
      throw_input_error(get_location(key), fmt::format("'{}' must be true or false.", key));
    }
    return table_[key].value_or(default_value);
  }
  Expression get_expression(std::string_view key) const {
    if (!has_key(key)) return {};
    try {
      const auto number = table_[key].value<double>();
      return Expression{number ? fmt::to_string(*number) : get_text(key)};
    } catch (const std::invalid_argument& error) {
      throw_input_error(get_location(key), error.what());
    }
  }
  std::size_t get_enum_index(std::string_view key, const Names& names) const {
    return get_name_index(names, get_text(key), key, get_location(key));
  }
  std::vector<RuleTable> get_tables(std::string_view key, std::string_view heading,
                                    const Names& keys) const {
    std::vector<RuleTable> entries;
    if (!has_key(key)) return entries;
    if (!table_[key].is_array_of_tables()) {
      throw_input_error(
          get_location(key),
          fmt::format("each {} begins with [[{}]], in double brackets.", key, heading));
    }
    for (const toml::node& item : *table_[key].as_array())
      entries.emplace_back(*item.as_table(), keys);
    return entries;
  }

 private:
  const toml::table& table_;
};

constexpr std::array hint_keys{"text", "when", "inherited", "edit", "target", "amount"};

HintRule find_referenced_hint(const RuleTable& entry, const std::vector<Rule>& earlier_rules) {
  for (const char* key : hint_keys) {
    if (entry.has_key(key))
      throw_input_error(
          entry.get_location(key),
          "a hint with 'from' is copied unchanged, and may have no other key but 'id'.");
  }
  const auto find_by_id = [&](const auto& items, const char* key, const char* noun) {
    Names ids;
    for (const auto& item : items) ids.push_back(item.id);
    if (ids.empty())
      throw_input_error(entry.get_location(key), fmt::format("there is no {}.", noun));
    return get_name_index(ids, entry.get_text(key), noun, entry.get_location(key));
  };
  const Rule& source_rule = earlier_rules[find_by_id(earlier_rules, "from", "earlier rule")];
  return source_rule.hints[find_by_id(source_rule.hints, "id", "hint of that rule")];
}

HintRule read_hint(const RuleTable& entry, const std::vector<Rule>& earlier_rules) {
  if (entry.has_key("from")) return find_referenced_hint(entry, earlier_rules);
  HintRule hint{.id = entry.get_text("id"),
                .text = entry.get_text_with_placeholders("text"),
                .when = entry.get_expression("when"),
                .is_inherited = entry.get_flag("inherited", false),
                .amount = entry.get_expression("amount")};
  if (entry.has_key("edit"))
    hint.edit = static_cast<analysis::Edit::Kind>(entry.get_enum_index("edit", edit_names));
  if (entry.has_key("target"))
    hint.target = static_cast<Target>(entry.get_enum_index("target", target_names));
  return hint;
}

Rule read_rule(const RuleTable& entry, const std::vector<Rule>& earlier_rules) {
  Rule rule{.id = entry.get_text("id"),
            .when = entry.get_expression("when"),
            .title = entry.get_text("title"),
            .inherits_hints = entry.get_flag("inherits", true),
            .location = entry.get_location()};
  rule.kind = parse_loss_kind(rule.id);
  if (!rule.kind) {
    rule.refines = entry.get_text_list("refines");
  } else if (entry.has_key("refines") || entry.has_key("when")) {
    throw_input_error(
        entry.get_location("id"),
        fmt::format("'{}' is a wait or cost kind, so its rule cannot have 'refines' or 'when'. "
                    "Choose another id.",
                    rule.id));
  }
  if (entry.has_key("explanation")) rule.explanation = entry.get_text("explanation");
  if (entry.has_key("advice"))
    rule.hints.push_back({.id = rule.id, .text = entry.get_text_with_placeholders("advice")});
  Names keys{"id", "from"};
  keys.append_range(hint_keys);
  for (const RuleTable& hint : entry.get_tables("hint", "rule.hint", keys))
    rule.hints.push_back(read_hint(hint, earlier_rules));
  return rule;
}

std::vector<fs::path> list_rule_files(const fs::path& path) {
  if (!fs::exists(path))
    throw_input_error(path.string(), "there is no such rule file or directory.");
  if (!fs::is_directory(path)) return {path};
  std::vector<fs::path> files;
  for (const fs::path& file : fs::directory_iterator{path}) {
    const bool is_hidden = file.filename().string().starts_with('.');
    if (file.extension() == ".toml" && !is_hidden && !fs::is_directory(file)) files.push_back(file);
  }
  if (files.empty()) throw_input_error(path.string(), "this directory contains no .toml file.");
  std::ranges::sort(files);
  return files;
}

class RuleLoader {
 public:
  void read_path(const fs::path& path, bool is_user_defined) {
    for (const fs::path& file : list_rule_files(path)) {
      const auto is_same_file = [&](const fs::path& other) {
        std::error_code ignored_error;
        return fs::equivalent(file, other, ignored_error);
      };
      if (std::ranges::any_of(files_, is_same_file)) continue;
      files_.push_back(file);
      const toml::table table = read_toml_file(file);
      for (const RuleTable& entry : RuleTable{table, {"rule"}}.get_tables(
               "rule", "rule",
               {"id", "refines", "when", "title", "explanation", "advice", "hint", "inherits"})) {
        add_rule(entry, is_user_defined);
      }
    }
  }

  std::vector<Rule> finish_loading(const fs::path& built_in_directory) {
    Names ids;
    for (const Rule& rule : rules_) ids.push_back(rule.id);
    Names required_ids{analysis::wait_kind_names.begin(), analysis::wait_kind_names.end()};
    required_ids.append_range(cost_kind_names);
    required_ids.push_back(measurement_rule_id);
    for (const std::string_view id : required_ids) {
      if (std::ranges::contains(ids, id)) continue;
      throw_input_error(built_in_directory.string(),
                        fmt::format("the rule '{}' is missing. Install Kappa again.", id));
    }
    std::vector<std::vector<std::size_t>> parents;
    for (const Rule& rule : rules_) {
      parents.emplace_back();
      for (const std::string& parent : rule.refines) {
        parents.back().push_back(
            get_name_index(ids, parent, "wait kind or rule", sources_[rule.id].refines_location));
      }
    }
    check_acyclic(parents);
    return std::move(rules_);
  }

 private:
  struct Source {
    std::size_t position;
    bool is_user_defined;
    std::string refines_location;  // "FILE:LINE" of the key `refines`
  };

  /// A user's rule replaces the built-in rule of the same id, at the same position.
  void add_rule(const RuleTable& entry, bool is_user_defined) {
    Rule rule = read_rule(entry, rules_);
    const auto [source_entry, is_inserted] = sources_.try_emplace(rule.id, Source{rules_.size()});
    Source& source = source_entry->second;
    if (is_inserted) {
      rule.is_user_defined = is_user_defined;
      rules_.emplace_back();
    } else if (source.is_user_defined == is_user_defined) {
      throw_input_error(entry.get_location("id"),
                        fmt::format("the rule '{}' is already defined at {}.", rule.id,
                                    rules_[source.position].location));
    }
    source = {source.position, is_user_defined, entry.get_location("refines")};
    rules_[source.position] = std::move(rule);
  }

  void check_acyclic(const std::vector<std::vector<std::size_t>>& parents) {
    std::vector<char> reaches_root(rules_.size());
    const auto can_reach_root = [&](std::size_t rule) { return reaches_root[rule] != 0; };
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
        if (can_reach_root(rule) || !std::ranges::all_of(parents[rule], can_reach_root)) continue;
        reaches_root[rule] = 1;
        has_changed = true;
      }
    }
    std::size_t rule = std::ranges::find(reaches_root, 0) - reaches_root.begin();
    if (rule == rules_.size()) return;
    // Following parents that reach no root, once for each rule, ends inside a cycle.
    for (std::size_t iteration = 0; iteration < rules_.size(); ++iteration) {
      rule = *std::ranges::find_if_not(parents[rule], can_reach_root);
    }
    throw_input_error(
        sources_[rules_[rule].id].refines_location,
        fmt::format("the rule '{}' refines itself, directly or through others.", rules_[rule].id));
  }

  std::vector<fs::path> files_;
  std::vector<Rule> rules_;
  std::map<std::string, Source> sources_;
};

}  // namespace

std::shared_ptr<const RuleBase> load_rules(const fs::path& built_in_directory,
                                           std::span<const fs::path> user_paths) {
  RuleLoader loader;
  loader.read_path(built_in_directory, false);
  for (const fs::path& path : user_paths) loader.read_path(path, true);
  return std::make_shared<const RuleBase>(loader.finish_loading(built_in_directory));
}

}  // namespace kappa::pattern_rules
