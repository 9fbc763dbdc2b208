// A lexical scan of a file. It only selects the files to parse.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kappa::source_mapper {

struct Outline {
  std::set<std::string>
      functions;  // that it appears to define; "operator" represents all operators
  std::vector<std::string> includes;
  std::vector<std::string> mpi_guard_macros;  // macros whose #if holds the include of mpi.h
  bool has_unconditional_main = false;        // outside every #if
};

/// Scans the C or C++ source `text` without preprocessing it.
Outline scan_outline(std::string_view text);

/// Every identifier in `text`, those in comments too.
std::set<std::string, std::less<>> collect_identifiers(std::string_view text);

}  // namespace kappa::source_mapper
