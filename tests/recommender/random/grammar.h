// Expands a context-free grammar of program text at random.
#pragma once

#include <array>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace kappa::recommender::random_programs {

/// Each dialect includes those before it. Parsing the C++ library takes most of a program's time.
enum class Dialect { c, cpp, cpp_library };

struct Production {
  std::string text;
  Dialect min_dialect = Dialect::c;
};

using Productions = std::vector<Production>;
using Rules = std::map<std::string, Productions>;

/// A production's text may contain:
/// - `$rule`, a random production of that rule;
/// - `$rule#1`, the same expansion wherever it is repeated in the production;
/// - "`a@b@c`", one of the alternatives, which do not nest;
/// - `$x_rule`, `$y_rule` and `$z_rule`, which stand for `$0_rule`, `$1_rule` and `$2_rule` in an
///   order that is drawn once for the production.
class Grammar {
 public:
  Grammar(std::mt19937& random, Dialect dialect) : random_{random}, dialect_{dialect} {}

  /// Appends the productions that the dialect admits, and favours those that need it.
  void add_rule(const std::string& name, const Productions& productions);
  void add_rules(const Rules& rules);
  /// Throws std::invalid_argument if `text` refers to a rule with no production.
  std::string expand_text(std::string_view text);

 private:
  struct Scope {
    std::array<char, 3> family_order{'0', '1', '2'};
    std::map<std::string, std::string> expansions;
  };

  std::string expand_in_scope(std::string_view text, Scope& scope);
  std::string expand_symbol(std::string symbol, Scope& scope);

  std::mt19937& random_;
  Dialect dialect_;
  std::map<std::string, std::vector<std::string>> rules_;
};

}  // namespace kappa::recommender::random_programs
