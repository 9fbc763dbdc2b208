// Converts the results of the passes, in ticks and ids, to `Analysis::report`, in seconds and
// names.
#pragma once

#include "analysis/root-causes/critical_path.h"
#include "analysis/structure/main_loop.h"
#include "pattern-rules/diagnosis.h"
#include "pipeline/pipeline.h"

namespace kappa::pipeline {

/// Fills in the trace summary, waits, efficiencies, critical path, profile and rank groups.
/// `network_gain` is the predicted gain of a network with no transfer time.
void add_measurements_to_report(Analysis& analysis, const pattern_rules::Diagnosis& diagnosis,
                                const analysis::CriticalPath& critical, model::Ticks network_gain);

/// Fills in the findings, causes, structure, notes and sources.
void add_findings_to_report(Analysis& analysis, const pattern_rules::Diagnosis& diagnosis,
                            const std::optional<analysis::MainLoop>& loop);

}  // namespace kappa::pipeline
