// Estimates the values of tags, peers and conditions, to distinguish call sites. The estimates are
// unsound, and no proof uses them.
#pragma once

#include "source-mapper/frontend/code_base.h"

namespace kappa::source_mapper {

/// Covers the files that are parsed at construction. Not thread-safe.
class KnownValues {
 public:
  using Arguments = std::map<const Variable*, Term>;

  explicit KnownValues(CodeBase& code);

  /// Returns `term` as a closed term: one of constants, MPI's named constants, ranks and
  /// communicator sizes only. Returns null if that fails. `arguments` gives the closed values of
  /// parameters.
  Term close_term(Term term, const Arguments& arguments);

  /// Whether the value of `term`, or the header of a loop, is computed from a rank.
  bool depends_on_rank(Term term);
  bool depends_on_rank(const Statement& loop);

 private:
  bool depends_on_rank(Term term, std::set<const void*>& visited);
  void collect_definitions(const Statement& statement);
  void add_definition(Term address, Term value, const Function& function);
  Term find_stored_value(Term address);

  CodeBase& code_;
  std::map<const void*, std::vector<Term>> definitions_;  // by variable or by field
  std::map<const void*, Term> closed_values_;
};

/// Returns the value of `closed_term` on `rank` of an MPI_COMM_WORLD with `rank_count` ranks.
std::optional<std::int64_t> evaluate_on_rank(Term closed_term, std::int64_t rank,
                                             std::int64_t rank_count);

}  // namespace kappa::source_mapper
