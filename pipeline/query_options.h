// Resolves --region, --time, --iterations and --what-if against a trace.
#pragma once

#include "analysis/structure/main_loop.h"
#include "pipeline/pipeline.h"

namespace kappa::pipeline {

/// Returns the focus that `options` select. `loop` is needed for --iterations. Throws InputError if
/// an option is malformed or selects nothing.
analysis::Focus make_focus(const AnalysisOptions& options, const model::Trace& trace,
                           const std::optional<analysis::MainLoop>& loop);
/// Parses `question`, the value of one --what-if. Throws InputError if it is malformed or names no
/// region of `trace`.
analysis::Scenario parse_scenario(const std::string& question, const model::Trace& trace);

/// Returns, for example, "region solve, time 1:2", or "" for the whole run.
std::string describe_focus(const AnalysisOptions& options);

}  // namespace kappa::pipeline
