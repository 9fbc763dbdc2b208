#include "pattern-rules/language/expression.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <muParser.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <stdexcept>

namespace kappa::pattern_rules {

struct Expression::Compiled {
  std::mutex mutex;
  Facts facts;  // the parser reads its variables here
  mu::Parser parser;
};

namespace {

std::size_t find_fact_index(const std::string& name) {
  std::vector<std::string_view> names;
  for (const FactInfo& fact : fact_table) {
    if (fact.name == name) return names.size();
    names.push_back(fact.name);
  }
  throw std::invalid_argument{fmt::format("there is no fact '{}'. Did you mean '{}'?", name,
                                          find_nearest_name(name, names))};
}

}  // namespace

Expression::Expression(std::string text)
    : text_{std::move(text)}, compiled_{std::make_shared<Compiled>()} {
  // muparser would parse a single = as an assignment.
  if (absl::StrReplaceAll(text_, {{"==", ""}, {"<=", ""}, {">=", ""}, {"!=", ""}}).contains('=')) {
    throw std::invalid_argument{"'=' does not compare. Did you mean '=='?"};
  }
  for (const absl::string_view word : absl::StrSplit(text_, absl::ByAnyChar(" ()"))) {
    for (const auto& [keyword, symbol] : {std::pair{"and", "&&"}, {"or", "||"}, {"not", "!"}}) {
      if (word != keyword) continue;
      throw std::invalid_argument{
          fmt::format("there is no operator '{}'. Did you mean '{}'?", keyword, symbol)};
    }
  }
  mu::Parser& parser = compiled_->parser;
  try {
    parser.DefineInfixOprt("!", [](double value) { return value == 0 ? 1.0 : 0.0; });
    parser.DefineConst("true", 1);
    parser.DefineConst("false", 0);
    // muparser's optimiser folds && and || of constants as integers, which makes 0.5 false.
    parser.EnableOptimizer(false);
    parser.SetExpr(text_);
    const mu::varmap_type variables = parser.GetUsedVar();
    for (const auto& variable : variables) {
      const std::size_t fact = find_fact_index(variable.first);
      used_facts.set(fact);
      parser.DefineVar(variable.first, &compiled_->facts.values[fact]);
    }
    parser.Eval();
  } catch (const mu::ParserError& error) {
    throw std::invalid_argument{fmt::format("cannot read \"{}\": {}", text_, error.GetMsg())};
  }
  if (parser.GetNumResults() != 1) {
    throw std::invalid_argument{"a comma does not join conditions. Did you mean '&&'?"};
  }
}

double Expression::compute_value(const Facts& facts) const {
  if (!compiled_) return 1;
  const std::scoped_lock lock{compiled_->mutex};
  compiled_->facts = facts;
  return compiled_->parser.Eval();
}

bool Expression::is_satisfied(const Facts& facts) const {
  return std::abs(compute_value(facts)) > 0;
}

}  // namespace kappa::pattern_rules
