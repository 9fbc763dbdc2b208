// Prints the C and C++ expressions and statements that patches add. Operands get the parentheses
// that their precedence needs.
#pragma once

#include <span>

#include "source-mapper/ir/program.h"

namespace kappa::recommender {

source_mapper::SourceExpression make_number(std::int64_t value);
/// Returns the logical negation of `condition`, simplified for `==`, `!=` and `!`.
source_mapper::SourceExpression make_negation(const source_mapper::SourceExpression& condition);
/// `left symbol right`, for a left-associative operator of that `precedence`.
source_mapper::SourceExpression make_binary(const source_mapper::SourceExpression& left,
                                            std::string_view symbol,
                                            source_mapper::Precedence precedence,
                                            const source_mapper::SourceExpression& right);
source_mapper::SourceExpression make_conditional(const source_mapper::SourceExpression& condition,
                                                 const source_mapper::SourceExpression& when_true,
                                                 const source_mapper::SourceExpression& when_false);

/// Prints `expression`, in parentheses if its precedence is below `min_precedence`.
std::string print_operand(const source_mapper::SourceExpression& expression,
                          source_mapper::Precedence min_precedence);
/// Prints the expression statement `statement` under an `if` that requires all `conditions`.
std::string print_guarded(std::span<const source_mapper::SourceExpression> conditions,
                          const std::string& statement);

}  // namespace kappa::recommender
