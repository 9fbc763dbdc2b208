// The forward pass: replays the run with edits applied. Both functions are collective over the
// analysis processes.
#pragma once

#include <span>
#include <vector>

#include "analysis/profile/profile.h"
#include "analysis/what-if/edit.h"

namespace kappa::analysis {

/// Returns the gain of each scenario. The recorded dependencies are kept, and edits apply only
/// within `focus`. `set_workers` and `split_items` change the dependencies, so their gain is
/// unknown here.
std::vector<Prediction> replay_scenarios(const model::Trace& trace, const Profile& profile,
                                         const Focus& focus, std::span<const Scenario> scenarios);

/// Returns the begin time of each step of each local location after the edits of `scenario`.
base::Table<model::LocationId, std::vector<model::Ticks>> replay_step_times(
    const model::Trace& trace, const Profile& profile, const Focus& focus,
    const Scenario& scenario);

}  // namespace kappa::analysis
