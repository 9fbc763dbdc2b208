#include "tests/recommender/random/grammar.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <stdexcept>

namespace kappa::recommender::random_programs {

void Grammar::add_rule(const std::string& name, const Productions& productions) {
  std::vector<std::string>& texts = rules_[name];
  for (const auto& [text, min_dialect] : productions) {
    if (min_dialect <= dialect_) texts.insert(texts.end(), min_dialect == Dialect::c ? 1 : 3, text);
  }
}

void Grammar::add_rules(const Rules& rules) {
  for (const auto& [name, productions] : rules) add_rule(name, productions);
}

std::string Grammar::expand_text(std::string_view text) {
  Scope scope;
  std::ranges::shuffle(scope.family_order, random_);
  return expand_in_scope(text, scope);
}

std::string Grammar::expand_in_scope(std::string_view text, Scope& scope) {
  std::string result;
  for (std::size_t begin = 0; (begin = text.find_first_of("$`")) != std::string_view::npos;) {
    result += text.substr(0, begin);
    const bool is_symbol = text[begin] == '$';
    text.remove_prefix(begin + 1);
    const std::string token{
        text.substr(0, is_symbol ? text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_#")
                                 : text.find('`'))};
    text.remove_prefix(token.size() + (is_symbol ? 0 : 1));
    if (is_symbol) {
      result += expand_symbol(token, scope);
    } else {
      const std::vector<std::string> alternatives = absl::StrSplit(token, '@');
      result += expand_in_scope(alternatives[random_() % alternatives.size()], scope);
    }
  }
  return result.append(text);
}

std::string Grammar::expand_symbol(std::string symbol, Scope& scope) {
  if (symbol.starts_with("x_") || symbol.starts_with("y_") || symbol.starts_with("z_"))
    symbol[0] = scope.family_order[symbol[0] - 'x'];
  if (const auto entry = scope.expansions.find(symbol); entry != scope.expansions.end())
    return entry->second;
  const std::vector<std::string>& texts = rules_[symbol.substr(0, symbol.find('#'))];
  if (texts.empty()) throw std::invalid_argument{"no production for $" + symbol};
  std::string expansion = expand_text(texts[random_() % texts.size()]);
  if (symbol.contains('#')) scope.expansions[symbol] = expansion;
  return expansion;
}

}  // namespace kappa::recommender::random_programs
