// Time that is not waiting but may still be lost.
#pragma once

#include "pattern-rules/facts/run_metrics.h"

namespace kappa::pattern_rules {

/// Returns the costs of each call path. They overlap neither each other nor any wait. Collective
/// over the analysis processes.
std::vector<Loss> find_costs(const RunMetrics& metrics);

/// The functions whose calls are too short to be measured, by descending call count.
struct TinyFunctions {
  std::vector<model::RegionId> regions;
  std::uint64_t calls = 0;
};
/// The result is empty unless such calls number at least 10,000 and half of all calls.
TinyFunctions find_tiny_functions(const RunMetrics& metrics);

/// Returns a Score-P filter file, on one line, that excludes the first 30 of `tiny_functions`.
std::string format_filter(const model::Trace& trace, const TinyFunctions& tiny_functions);

}  // namespace kappa::pattern_rules
