#pragma once

#include <functional>

#include "pattern-rules/facts/run_metrics.h"

namespace kappa::pattern_rules {

/// Models the run's master/worker and pipelined phases, adds the models' facts to
/// `metrics.run_facts`, and returns the function for `Diagnosis::predict_gains`. Collective over
/// the analysis processes.
std::function<std::vector<analysis::Prediction>(std::span<const analysis::Scenario>)>
make_predictor(RunMetrics& metrics, const analysis::Waits& waits, const analysis::Focus& focus);

}  // namespace kappa::pattern_rules
