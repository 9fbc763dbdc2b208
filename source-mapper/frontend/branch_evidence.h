// Infers which branches of an #if a compiler took, from the lines that it processed.
#pragma once

#include "source-mapper/frontend/parser.h"
#include "source-mapper/frontend/source_tree.h"

namespace kappa::source_mapper {

struct BranchEvidence {
  LinesByFile lines;
  /// Whether `lines` covers all code, as the preprocessor's output does. A DWARF line table omits
  /// macros and types.
  bool has_all_lines = false;
  /// Whether `lines` covers at least every statement.
  bool has_all_statements = false;

  /// Whether the compiler processed any line of `branch`.
  bool has_lines(const ConditionalBranch& branch) const;
  /// Whether `branch` holds only code, and none of that was compiled.
  bool is_absent(const ConditionalBranch& branch) const;
  /// The result that the directive of `variable` had, if that is known. `result` holds `variable`.
  std::optional<bool> find_outcome(const BuildVariable& variable, const ParseResult& result) const;
};

/// The branch that the directive of `variable` opens.
const ConditionalBranch& get_branch(const BuildVariable& variable, const ParseResult& result);

}  // namespace kappa::source_mapper
