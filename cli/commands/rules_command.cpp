// kappa rules [RULE]: lists the rules, or explains one.
#include <fmt/format.h>

#include <algorithm>

#include "base/input_error.h"
#include "base/installation.h"
#include "base/text/text_layout.h"
#include "cli/command.h"
#include "cli/output.h"
#include "pattern-rules/diagnosis.h"
#include "pattern-rules/language/rule_base.h"

namespace kappa::cli {
namespace {

void list_rules(base::Page& page, const pattern_rules::RuleBase& rule_base) {
  const auto write_section = [&](std::string_view heading, auto is_in_section) {
    std::vector<base::Page::Row> rows{{"id", "title"}};
    for (const pattern_rules::Rule& rule : rule_base.get_rules()) {
      if (is_in_section(rule)) rows.push_back({rule.id, rule.title});
    }
    if (rows.size() == 1) return;
    page.add_heading(heading);
    page.add_table(rows, "ll");
    page.add_blank_line();
  };
  const auto is_cost = [](const pattern_rules::Rule& rule) { return rule.is_cost_kind(); };
  write_section("Your rules", [](const pattern_rules::Rule& rule) { return rule.is_user_defined; });
  write_section("Patterns", [](const pattern_rules::Rule& rule) {
    return !rule.refines.empty() && !rule.is_user_defined;
  });
  write_section("Kinds of wait", [&](const pattern_rules::Rule& rule) {
    return rule.refines.empty() && !is_cost(rule);
  });
  write_section("Kinds of cost, reported only under a pattern", is_cost);
  page.add_paragraph(
      "`kappa rules RULE` explains one, and `kappa rules --facts` lists what a rule can test.");
}

void list_facts(base::Page& page,
                const std::bitset<pattern_rules::fact_table.size()>& selected_facts) {
  constexpr std::array scopes{"wait", "wait", "call site", "causes", "run"};
  std::vector<base::Page::Row> rows{{"fact", "of the", "meaning"}};
  for (std::size_t fact_index = 0; fact_index < pattern_rules::fact_table.size(); ++fact_index) {
    const pattern_rules::FactInfo& fact = pattern_rules::fact_table[fact_index];
    if (selected_facts[fact_index])
      rows.push_back(
          {std::string{fact.name}, scopes[base::to_index(fact.scope)], std::string{fact.meaning}});
  }
  if (rows.size() > 1) page.add_table(rows, "lll");
}

void explain_rule(base::Page& page, const pattern_rules::RuleBase& rule_base,
                  const std::string& id) {
  const pattern_rules::Rule* rule = rule_base.find_rule(id);
  std::vector<std::string_view> ids;
  std::vector<std::string_view> refinements;
  for (const pattern_rules::Rule& other : rule_base.get_rules()) {
    ids.push_back(other.id);
    if (std::ranges::contains(other.refines, id)) refinements.push_back(other.id);
  }
  if (rule == nullptr) {
    throw base::InputError{fmt::format("there is no rule '{}'. Did you mean '{}'?", id,
                                       pattern_rules::find_nearest_name(id, ids))};
  }
  page.add_heading(fmt::format("{}: {}", rule->id, rule->title));
  if (!rule->explanation.empty()) page.add_paragraph(rule->explanation);
  page.add_blank_line();
  const auto write_field = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) page.add_paragraph(text, fmt::format("{:<12}", label));
  };
  write_field("refines", fmt::format("{}", fmt::join(rule->refines, ", ")));
  write_field("when", rule->when.get_text());
  write_field("refined by", fmt::format("{}", fmt::join(refinements, ", ")));
  write_field("defined at", rule->location);
  page.add_blank_line();
  list_facts(page, rule->when.used_facts);
  for (const pattern_rules::HintRule& hint : rule->hints) {
    page.add_blank_line();
    page.append_text(hint.id, base::TextStyle::bold);
    if (!hint.when.get_text().empty())
      page.append_text("  when " + hint.when.get_text(), base::TextStyle::dim);
    page.end_line();
    page.add_paragraph(hint.text, "  ");
  }
}

}  // namespace

Action set_up_rules_command(Command& command) {
  struct Options {
    std::optional<std::string> rule;
    std::vector<std::filesystem::path> files;
    bool facts = false;
  };
  const auto options = std::make_shared<Options>();
  command.add_argument("RULE", options->rule, "The rule to explain");
  command.add_option("--rules", "PATH", options->files,
                     "Check and add your own rule file, or directory of them");
  command.add_flag("--facts", options->facts, "List the facts that a rule can test");
  return [options](MpiSession&) {
    const auto rule_base = pattern_rules::load_rules(
        base::get_installation_root() / "share/kappa/rulesets", options->files);
    Output output{std::nullopt};
    base::Page page{{.colour = output.is_colour_enabled()}};
    if (options->facts) {
      list_facts(page, std::bitset<pattern_rules::fact_table.size()>{}.set());
    } else if (options->rule) {
      explain_rule(page, *rule_base, *options->rule);
    } else {
      list_rules(page, *rule_base);
    }
    output.write_text(page.take_text());
    output.commit_output();
    return 0;
  };
}

}  // namespace kappa::cli
