#pragma once

#include <bitset>
#include <memory>
#include <string>

#include "pattern-rules/facts/facts.h"

namespace kappa::pattern_rules {

/// An arithmetic or logical expression over facts. The const methods are thread-safe.
class Expression {
 public:
  /// Constructs the constant 1.
  Expression() = default;
  /// Parses `text`. Throws std::invalid_argument, with a message for the user, if it is invalid.
  explicit Expression(std::string text);

  double compute_value(const Facts& facts) const;
  /// Returns whether the value for `facts` is neither 0 nor NaN.
  bool is_satisfied(const Facts& facts) const;
  const std::string& get_text() const { return text_; }

  /// The facts that the expression refers to, indexed by `Fact`.
  std::bitset<fact_table.size()> used_facts;

 private:
  struct Compiled;
  std::string text_;
  std::shared_ptr<Compiled> compiled_;
};

}  // namespace kappa::pattern_rules
