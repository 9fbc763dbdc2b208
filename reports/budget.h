// Limits on lost time (--max-lost), and the findings that are exempt from them (--accept).
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "reports/report.h"

namespace kappa::reports {

/// Accepts the findings that meet all the conditions given. None names a line, since lines move.
struct Acceptance {
  std::string rule;                  // or a wait kind; includes the rules that refine it
  std::string function;              // any region on the call path
  std::string call;                  // the innermost region
  std::string file;                  // a suffix of the finding's file path
  std::vector<std::uint32_t> ranks;  // a superset of the finding's ranks
  std::string reason;
  std::string origin;  // file and line of this entry
};

/// Reads a TOML file of [[accept]] tables. Throws InputError.
std::vector<Acceptance> read_acceptances(const std::filesystem::path& file);

/// Marks the accepted findings, and fills `report.budgets` with `budgets` and their losses.
/// A rule that was not checked is an InputError, since its budget could never fail.
void apply_budgets(Report& report, std::span<const Report::Budget> budgets,
                   std::span<const Acceptance> acceptances);

}  // namespace kappa::reports
