// A report's source files as numbered lines, and the marks that a finding puts on them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "reports/report.h"

namespace kappa::reports {

/// The lines of each file. Line n is element n - 1, made printable and with tabs expanded.
using SourceLines = std::map<std::string, std::vector<std::string>>;

/// Splits `report.sources` into lines.
SourceLines split_source_lines(const Report& report);

/// A line that a finding points at.
struct LineMark {
  enum class Role : char { waits, partner, cause, remark };
  Role role;
  std::string file;
  int line;
  std::string text;
};

/// Returns marks for the waiting call, its partner, its main causes and the remarks of its hints.
std::vector<LineMark> collect_line_marks(const Report::Finding& finding);

}  // namespace kappa::reports
