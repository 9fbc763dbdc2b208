#include "source-mapper/dependence/polynomial.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace kappa::source_mapper {
namespace {

using OptionalPolynomial = std::optional<Polynomial>;

constexpr std::int64_t max_coefficient = std::int64_t{1} << 50;
constexpr std::size_t max_monomials = 64;
constexpr std::size_t max_multiplied_constraints = 16;

bool add_monomial(Polynomial& sum, const std::vector<Term>& monomial, std::int64_t factor,
                  std::int64_t other_factor) {
  const auto amount = apply_operator(Op::multiply, factor, other_factor);
  if (!amount || *amount > max_coefficient || *amount < -max_coefficient) return false;
  const std::int64_t total = sum[monomial] += *amount;
  if (total == 0) sum.erase(monomial);
  return sum.size() <= max_monomials;
}

OptionalPolynomial combine_linearly(std::int64_t factor, const OptionalPolynomial& first,
                                    std::int64_t other_factor, const OptionalPolynomial& second) {
  if (!first || !second) return std::nullopt;
  Polynomial sum;
  bool is_in_range = true;
  for (const auto& [monomial, coefficient] : *first)
    is_in_range &= add_monomial(sum, monomial, coefficient, factor);
  for (const auto& [monomial, coefficient] : *second)
    is_in_range &= add_monomial(sum, monomial, coefficient, other_factor);
  return is_in_range ? OptionalPolynomial{sum} : std::nullopt;
}

OptionalPolynomial multiply_polynomials(const OptionalPolynomial& first,
                                        const OptionalPolynomial& second) {
  if (!first || !second) return std::nullopt;
  Polynomial sum;
  for (const auto& [left, factor] : *first) {
    for (const auto& [right, coefficient] : *second) {
      std::vector<Term> monomial;
      std::ranges::merge(left, right, std::back_inserter(monomial));
      if (!add_monomial(sum, monomial, factor, coefficient)) return std::nullopt;
    }
  }
  return sum;
}

// Over the integers, 8n - 1 >= 0 says that n - 1 >= 0.
Polynomial tighten_constraint(Polynomial constraint) {
  std::int64_t divisor = 0;
  for (const auto& [monomial, coefficient] : constraint)
    divisor = monomial.empty() ? divisor : std::gcd(divisor, coefficient);
  for (auto& [monomial, coefficient] : constraint) {
    if (divisor > 1) coefficient = coefficient / divisor - (coefficient % divisor < 0 ? 1 : 0);
  }
  return constraint;
}

class Prover {
 public:
  Prover(const Constraints& constraints, const Polynomial& goal) : ranges_{constraints.ranges} {
    std::set<Term> type_sizes;
    for (const auto& [monomial, coefficient] : goal) {
      for (const Term symbol : monomial) {
        const Variable* variable =
            symbol->op == Op::load ? get_addressed_variable(symbol->left) : nullptr;
        if (variable != nullptr && variable->holds_size && type_sizes.insert(symbol).second)
          add_constraint(Polynomial{{{}, -1}, {{symbol}, 1}});
      }
    }
    for (const Term term : constraints.not_negative) add_constraint(to_polynomial(term));
    // Code inside a loop runs only if the loop's range is not empty.
    for (const Constraints::Range& range : ranges_)
      add_constraint(combine_linearly(1, to_polynomial(range.high), -1, to_polynomial(range.low)));
    const std::size_t count = std::min(constraints_.size(), max_multiplied_constraints);
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t k = i; k < count; ++k)
        add_constraint(multiply_polynomials(constraints_[i], constraints_[k]));
    }
  }

  // Proves `goal` >= 0. Replaces each of the first `loop_count` loop variables, innermost first, by
  // the bound that minimises `goal`.
  bool prove_non_negative(const OptionalPolynomial& goal, std::size_t loop_count) {
    if (!goal) return false;
    if (is_implied(*goal, 3)) return true;
    if (loop_count == 0) return false;
    const Constraints::Range& range = ranges_[loop_count - 1];
    Polynomial slope;
    Polynomial remainder;
    for (const auto& [monomial, coefficient] : *goal) {
      std::vector<Term> other_symbols = monomial;
      const std::size_t power = std::erase(other_symbols, range.symbol);
      if (power > 1) return false;
      (power == 1 ? slope : remainder)[other_symbols] = coefficient;
    }
    if (slope.empty()) return prove_non_negative(remainder, loop_count - 1);
    const bool is_increasing = prove_non_negative(slope, loop_count - 1);
    if (!is_increasing &&
        !prove_non_negative(combine_linearly(-1, slope, 0, slope), loop_count - 1))
      return false;
    return prove_non_negative(
        combine_linearly(
            1, multiply_polynomials(slope, to_polynomial(is_increasing ? range.low : range.high)),
            1, remainder),
        loop_count - 1);
  }

 private:
  void add_constraint(const OptionalPolynomial& constraint) {
    if (constraint && !constraint->empty() && !constraint->rbegin()->first.empty())
      constraints_.push_back(tighten_constraint(*constraint));
  }

  // Whether `goal` is a positive combination of at most `depth` constraints plus a non-negative
  // number.
  bool is_implied(const Polynomial& goal, int depth) {
    const auto leading_term =
        std::ranges::max_element(goal, {}, [](const auto& entry) { return entry.first.size(); });
    if (leading_term == goal.end()) return true;
    if (leading_term->first.empty()) return leading_term->second >= 0;
    if (depth == 0 || budget_-- <= 0) return false;
    return std::ranges::any_of(constraints_, [&](const Polynomial& constraint) {
      const auto matching_term = constraint.find(leading_term->first);
      if (matching_term == constraint.end() ||
          (matching_term->second > 0) != (leading_term->second > 0))
        return false;
      const OptionalPolynomial remainder = combine_linearly(
          std::abs(matching_term->second), goal, -std::abs(leading_term->second), constraint);
      return remainder && is_implied(*remainder, depth - 1);
    });
  }

  const std::vector<Constraints::Range>& ranges_;
  std::vector<Polynomial> constraints_;
  int budget_ = 5000;
};

bool is_conversion(Term term) { return term->op == Op::as_unsigned || term->op == Op::truncate; }

bool has_conversion(Term term) {
  return term != nullptr &&
         (is_conversion(term) || has_conversion(term->left) || has_conversion(term->right));
}

bool prove_goal(const OptionalPolynomial& goal, const Constraints& constraints) {
  return goal && Prover{constraints, *goal}.prove_non_negative(goal, constraints.ranges.size());
}

// Replaces each conversion by its operand, where `constraints` show that it does not change the
// value.
Term remove_conversions(Term term, const Constraints& constraints, Terms& terms) {
  if (!has_conversion(term) || term->op < Op::add || term->op > Op::truncate) return term;
  const Term left = remove_conversions(term->left, constraints, terms);
  const Term right = remove_conversions(term->right, constraints, terms);
  if (is_conversion(term) && prove_goal(to_polynomial(left), constraints)) {
    const Term largest = terms.make_constant(std::numeric_limits<std::int32_t>::max());
    if (term->op == Op::as_unsigned ||
        prove_goal(to_polynomial(terms.make_binary(Op::subtract, largest, left)), constraints))
      return left;
  }
  return terms.make_binary(term->op, left, right);
}

Constraints remove_conversions(Constraints constraints, Terms& terms) {
  for (Constraints::Range& range : constraints.ranges) {
    range.low = remove_conversions(range.low, constraints, terms);
    range.high = remove_conversions(range.high, constraints, terms);
  }
  for (Term& constraint : constraints.not_negative)
    constraint = remove_conversions(constraint, constraints, terms);
  return constraints;
}

// The monomials of `offset` that are not multiples of `factor` times `symbols`.
Polynomial get_remainder(Polynomial offset, const std::vector<Term>& symbols, std::int64_t factor) {
  std::erase_if(offset, [&](const auto& entry) {
    return entry.second % factor == 0 && std::ranges::includes(entry.first, symbols);
  });
  return offset;
}

}  // namespace

std::optional<Polynomial> to_polynomial(Term term) {
  if (term == nullptr || !term->is_exact) return std::nullopt;
  switch (term->op) {
    case Op::constant:
      return term->number == 0 ? Polynomial{} : Polynomial{{{}, term->number}};
    case Op::add:
    case Op::subtract:
      return combine_linearly(1, to_polynomial(term->left), term->op == Op::add ? 1 : -1,
                              to_polynomial(term->right));
    case Op::multiply:
      return multiply_polynomials(to_polynomial(term->left), to_polynomial(term->right));
    default:
      return Polynomial{{{term}, 1}};
  }
}

bool is_not_negative(Term term, const Constraints& constraints, Terms& terms) {
  const Constraints plain_constraints = remove_conversions(constraints, terms);
  return prove_goal(to_polynomial(remove_conversions(term, plain_constraints, terms)),
                    plain_constraints);
}

bool are_ranges_disjoint(Term first, Term first_bytes, Term second, Term second_bytes,
                         const Constraints& constraints, Terms& terms) {
  const Constraints plain_constraints = remove_conversions(constraints, terms);
  const auto convert_term = [&](Term term) {
    return to_polynomial(remove_conversions(term, plain_constraints, terms));
  };
  const std::array offsets{convert_term(first), convert_term(second)};
  const std::array sizes{convert_term(first_bytes), convert_term(second_bytes)};
  if (!offsets[0] || !offsets[1]) return false;
  const auto ends_before_limit = [&](const OptionalPolynomial& begin,
                                     const OptionalPolynomial& size,
                                     const OptionalPolynomial& limit) {
    return prove_goal(combine_linearly(1, limit, -1, combine_linearly(1, begin, 1, size)),
                      plain_constraints);
  };
  if (ends_before_limit(offsets[0], sizes[0], offsets[1]) ||
      ends_before_limit(offsets[1], sizes[1], offsets[0]))
    return true;

  // Each loop counter's coefficient is a candidate for the length of a row.
  std::set<Polynomial> row_sizes;
  for (const OptionalPolynomial& offset : offsets) {
    for (const auto& [monomial, coefficient] : *offset) {
      for (const Constraints::Range& range : plain_constraints.ranges) {
        std::vector<Term> symbols = monomial;
        if (std::erase(symbols, range.symbol) == 1)
          row_sizes.insert({{symbols, std::abs(coefficient)}});
      }
    }
  }
  return std::ranges::any_of(row_sizes, [&](const Polynomial& row_size) {
    const auto& [symbols, factor] = *row_size.begin();
    const std::array columns{get_remainder(*offsets[0], symbols, factor),
                             get_remainder(*offsets[1], symbols, factor)};
    const auto precedes_column = [&](int low, int high) {
      return ends_before_limit(columns[low], sizes[low], columns[high]) &&
             prove_goal(columns[low], plain_constraints) &&
             ends_before_limit(columns[high], sizes[high], row_size);
    };
    return precedes_column(0, 1) || precedes_column(1, 0);
  });
}

bool fits_in_field(const Field& field, Term offset, Term bytes) {
  if (is_elements_field(&field)) return true;
  const auto size = get_constant(bytes);
  if (size == 1 || bytes == field.element_size ||
      (size && size <= get_constant(field.element_size)))
    return true;
  const std::int64_t array_bytes = field.bytes;
  if (!size || !field.is_array || array_bytes <= 0) return false;
  // The offset is `constant_part` plus a multiple of `granule`, which divides the array.
  std::int64_t granule = array_bytes;
  std::int64_t constant_part = 0;
  const std::function<void(Term)> add_summand = [&](Term summand) {
    if (const auto number = get_constant(summand)) {
      constant_part += *number % array_bytes;
    } else if (summand != nullptr && summand->op == Op::add) {
      add_summand(summand->left);
      add_summand(summand->right);
    } else {
      const bool is_scaled = summand != nullptr && summand->op == Op::multiply;
      granule = std::gcd(granule, is_scaled ? get_constant(summand->right).value_or(1) : 1);
    }
  };
  add_summand(offset);
  return (constant_part % granule + granule) % granule + *size <= granule;
}

}  // namespace kappa::source_mapper
