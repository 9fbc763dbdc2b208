#include "source-mapper/frontend/branch_evidence.h"

#include <algorithm>
#include <span>

namespace kappa::source_mapper {

bool BranchEvidence::has_lines(const ConditionalBranch& branch) const {
  const auto file = lines.find(branch.file);
  if (file == lines.end() || branch.has_line_directive) return false;
  const auto line = file->second.lower_bound(branch.first_line);
  return line != file->second.end() && *line <= branch.last_line;
}

bool BranchEvidence::is_absent(const ConditionalBranch& branch) const {
  return has_all_statements && branch.has_only_code && !branch.has_line_directive &&
         lines.contains(branch.file) && !has_lines(branch);
}

std::optional<bool> BranchEvidence::find_outcome(const BuildVariable& variable,
                                                 const ParseResult& result) const {
  const ConditionalBranch& branch = get_branch(variable, result);
  if (branch.evaluation_count != 1 || branch.has_line_directive || !lines.contains(branch.file))
    return std::nullopt;
  if (has_lines(branch)) return true;
  bool has_later_branch = false;
  for (const ConditionalBranch& later :
       std::span{&branch + 1, std::to_address(result.branches.end())}) {
    if (later.file != branch.file || later.group < branch.group) break;
    if (later.group != branch.group) continue;
    if (has_lines(later)) return false;
    has_later_branch = true;
  }
  // The branch produced no output, so it is equivalent to a branch that was not taken.
  return has_all_lines && !has_later_branch ? std::optional{false} : std::nullopt;
}

const ConditionalBranch& get_branch(const BuildVariable& variable, const ParseResult& result) {
  return *std::ranges::lower_bound(result.branches, std::pair{variable.file, variable.span.end}, {},
                                   &ConditionalBranch::get_key);
}

}  // namespace kappa::source_mapper
