// The matchers. Each sets, for some kinds of link, what the link depends on. All but
// `match_threads` are collective over the analysis processes.
#pragma once

#include "model/trace.h"

namespace kappa::analysis {

/// Matches messages and one-sided epochs, in posting order within each channel. Adds the unmatched
/// ones to `notes`.
void match_point_to_point(model::Trace& trace, model::Notes& notes);

/// Gives each link of a collective, fork or team barrier the index of its collective instance. Adds
/// the incomplete instances to `notes`.
void match_collectives(model::Trace& trace, model::Notes& notes);

/// Matches the locks, conditions, ordered blocks, tasks, thread starts and joins within each rank.
void match_threads(model::Trace& trace);

/// Matches scans and window locks. Their order comes from timestamps, so the clocks must have been
/// corrected. Call it after `match_collectives`.
void match_across_ranks(model::Trace& trace);

/// Makes the link at `row` of `waiter` depend on `step` of `partner`, and adds the partner's
/// `Signal`. Changes only the locations that this process owns.
void add_dependency(model::Trace& trace, model::LocationId waiter, std::uint32_t row,
                    model::LocationId partner, model::Step step);
/// Like `add_dependency`, but the caller must add the partner's `Signal`.
void set_partner(model::Trace& trace, model::LocationId waiter, std::uint32_t row,
                 model::LocationId partner, model::Step step);

}  // namespace kappa::analysis
