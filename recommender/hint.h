#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pattern-rules/finding.h"
#include "source-mapper/source_map.h"

namespace kappa::recommender {

/// Replaces `length` bytes at `offset` of `file`, which is relative to the source directory.
struct Replacement {
  std::string file;
  std::size_t offset = 0;
  std::size_t length = 0;
  std::string text;
};

/// A remark on a source line: evidence for a hint, or what blocks its proof.
struct Remark {
  std::string file;
  int line = 0;
  std::string text;
};

/// The bytes [begin, end) of a file that a patch's proof depends on. Two patches whose ranges
/// overlap cannot both be applied.
struct SourceRange {
  std::string file;
  std::string unit;  // the file that is parsed to check the patch
  std::size_t begin = 0;
  std::size_t end = 0;

  bool overlaps_range(const SourceRange& other) const {
    return file == other.file && begin < other.end && other.begin < end;
  }
  bool operator==(const SourceRange&) const = default;
};

/// One piece of advice for a finding, with its patch or the reason why it has none.
struct Hint {
  std::string id;
  std::string text;
  std::vector<Remark> remarks;
  analysis::Scenario scenario;
  analysis::Prediction prediction;

  std::vector<Replacement> replacements;  // empty unless the edit is proved safe
  std::string patch;                      // the same, as a unified diff
  std::string blocker;  // with no patch: what blocks the proof, and what the programmer could check
  std::vector<SourceRange> proof_ranges;
};

/// Returns the predicted gain of each scenario, from one replay of the run.
using Predictor =
    std::function<std::vector<analysis::Prediction>(std::span<const analysis::Scenario>)>;

/// Returns the hints of each of `findings`, the best first, with their patches and predictions.
/// `main_loop` is a call made once in each iteration of the run's main loop, or none. It parses
/// files through `sources`, so it is not thread-safe. It is collective if `predict` is.
std::vector<std::vector<Hint>> recommend_hints(const model::Trace& trace,
                                               std::span<const pattern_rules::Finding> findings,
                                               model::CallPathId main_loop,
                                               source_mapper::SourceMap& sources,
                                               const Predictor& predict);

}  // namespace kappa::recommender
