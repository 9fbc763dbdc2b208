// Runs one analysis, from an OTF2 archive to a Report.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/profile/profile.h"
#include "base/distributed/process_group.h"
#include "recommender/hint.h"
#include "reports/report.h"
#include "source-mapper/source_map.h"

namespace kappa::pipeline {

struct AnalysisOptions {
  std::filesystem::path trace;
  source_mapper::SourceOptions sources;
  std::vector<std::filesystem::path> rules;   // --rules
  unsigned jobs = 0;                          // --jobs; 0 for every core
  std::optional<std::uint64_t> memory_limit;  // --memory-limit, in bytes
  std::optional<std::string> region;          // --region NAME
  std::optional<std::string> time;            // --time A:B
  std::optional<std::string> iterations;      // --iterations A:B
  std::vector<std::string> what_if;           // --what-if NAME=2x, NAME=balanced or network=free
  bool needs_timelines = false;               // keep Analysis::critical_path
};

/// The report, and the tables that it was computed from. It must not be moved, since `sources` and
/// `predict` refer to its other members.
struct Analysis {
  ~Analysis();

  model::Trace trace;
  analysis::Waits waits;
  std::optional<analysis::Focus> focus;
  analysis::Profile profile;
  std::vector<analysis::CriticalSegment> critical_path;  // in time order, with `needs_timelines`
  model::Ticks focus_begin = 0;  // the smallest span that contains the focus
  model::Ticks focus_end = 0;

  std::unique_ptr<source_mapper::SourceMap> sources;
  std::vector<pattern_rules::Finding> findings;
  std::vector<std::vector<recommender::Hint>> hints;  // of each finding
  recommender::Predictor predict;
  reports::Report report;
};

/// Analyses `options.trace` on the processes of `group`. Throws InputError if nothing can be
/// analysed. Collective: each process keeps the tables of its own ranks, so `Analysis::predict` and
/// timeline queries on the result are collective too, and need the transport of `group` to be open.
///
/// A process may call this any number of times, but not concurrently: each call replaces the
/// process-wide thread count and memory limit with those of `options`.
std::unique_ptr<Analysis> analyze_trace(const AnalysisOptions& options,
                                        const base::ProcessGroup& group = {});

}  // namespace kappa::pipeline
