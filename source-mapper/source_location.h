#pragma once

#include <string>
#include <vector>

namespace kappa::source_mapper {

/// How a location was found: recorded in the trace, matched to one construct, one of several
/// candidates, or known only down to its function.
enum class Certainty : char { recorded, matched, candidate, function };

/// The position of a call path in the source.
struct SourceLocation {
  std::string file;  // relative to the source directory, if the file was found there
  int line = 0;
  int column = 0;  // 0 where unknown
  Certainty certainty = Certainty::function;
  std::string function;  // the function that contains the line

  struct Candidate {
    std::string file;
    int line = 0;
  };
  std::vector<Candidate> candidates;

  std::string buffer;             // the call's buffer argument, as written
  std::vector<int> loop_lines;    // of the enclosing loops, outermost first
  std::vector<int> branch_lines;  // of the enclosing branches, outermost first
  std::string clauses;            // of an OpenMP directive
};

}  // namespace kappa::source_mapper
