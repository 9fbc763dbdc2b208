#include "recommender/rewrite/printer.h"

#include <fmt/format.h>

namespace kappa::recommender {

std::string print_operand(const source_mapper::SourceExpression& expression,
                          source_mapper::Precedence min_precedence) {
  return expression.precedence >= min_precedence ? expression.text : "(" + expression.text + ")";
}

source_mapper::SourceExpression make_number(std::int64_t value) {
  return {std::to_string(value),
          value < 0 ? source_mapper::Precedence::unary : source_mapper::Precedence::postfix};
}

source_mapper::SourceExpression make_binary(const source_mapper::SourceExpression& left,
                                            std::string_view symbol,
                                            source_mapper::Precedence precedence,
                                            const source_mapper::SourceExpression& right) {
  const auto higher_precedence =
      static_cast<source_mapper::Precedence>(std::to_underlying(precedence) + 1);
  // && is associative, and its operands keep their order.
  const source_mapper::Precedence right_precedence =
      precedence == source_mapper::Precedence::logical_and ? precedence : higher_precedence;
  return {fmt::format("{} {} {}", print_operand(left, precedence), symbol,
                      print_operand(right, right_precedence)),
          precedence};
}

source_mapper::SourceExpression make_conditional(
    const source_mapper::SourceExpression& condition,
    const source_mapper::SourceExpression& when_true,
    const source_mapper::SourceExpression& when_false) {
  return {
      fmt::format("{} ? {} : {}", print_operand(condition, source_mapper::Precedence::logical_or),
                  print_operand(when_true, source_mapper::Precedence::conditional),
                  print_operand(when_false, source_mapper::Precedence::conditional)),
      source_mapper::Precedence::conditional};
}

// Relational operators are not reversed, since they are all false for a NaN.
source_mapper::SourceExpression make_negation(const source_mapper::SourceExpression& condition) {
  switch (condition.kind) {
    case source_mapper::SourceExpression::Kind::equal:
    case source_mapper::SourceExpression::Kind::not_equal:
      return make_binary(
          condition.operands[0],
          condition.kind == source_mapper::SourceExpression::Kind::equal ? "!=" : "==",
          source_mapper::Precedence::equality, condition.operands[1]);
    case source_mapper::SourceExpression::Kind::logical_not:
      return condition.operands[0];
    case source_mapper::SourceExpression::Kind::other:
      break;
  }
  return {"!" + print_operand(condition, source_mapper::Precedence::unary),
          source_mapper::Precedence::unary};
}

std::string print_guarded(std::span<const source_mapper::SourceExpression> conditions,
                          const std::string& statement) {
  if (conditions.empty()) return statement;
  source_mapper::SourceExpression conjunction = conditions.front();
  for (const source_mapper::SourceExpression& condition : conditions.subspan(1))
    conjunction = make_binary(conjunction, "&&", source_mapper::Precedence::logical_and, condition);
  return fmt::format("if ({}) {}", conjunction.text, statement);
}

}  // namespace kappa::recommender
