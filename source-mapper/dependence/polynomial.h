// Polynomial arithmetic over terms, to prove that two array sections are disjoint.
#pragma once

#include <vector>

#include "source-mapper/ir/term.h"

namespace kappa::source_mapper {

/// Coefficients by monomial. Its symbols are terms that are not sums or products.
using Polynomial = std::map<std::vector<Term>, std::int64_t>;

/// Returns nullopt if `term` is null or inexact, or the polynomial exceeds a size limit.
std::optional<Polynomial> to_polynomial(Term term);

/// Inequalities that hold at one point in the program.
struct Constraints {
  struct Range {
    Term symbol;
    Term low;  // both bounds are inclusive, and null if unknown
    Term high;
  };
  std::vector<Range> ranges;  // an outer loop's before an inner one's
  std::vector<Term> not_negative;
};

/// Whether `constraints` prove that `term` is at least zero.
bool is_not_negative(Term term, const Constraints& constraints, Terms& terms);

/// Whether `constraints` prove that the byte ranges at `first` and `second` never overlap. Besides
/// ranges that end before the other begins, it finds those in different columns of one matrix.
bool are_ranges_disjoint(Term first, Term first_bytes, Term second, Term second_bytes,
                         const Constraints& constraints, Terms& terms);

/// Whether `bytes` from the in-bounds `offset` stay inside `field`. A null `offset` is unknown.
bool fits_in_field(const Field& field, Term offset, Term bytes);

}  // namespace kappa::source_mapper
