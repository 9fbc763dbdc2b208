#pragma once

#include "analysis/partners.h"
#include "analysis/wait.h"

namespace kappa::analysis {

/// Returns the waits of location `id`, and marks which of its links are blocking dependencies. Sets
/// `violations` to the number of calls that end before a signal which they require. Threads may
/// measure different locations concurrently.
WaitBuffer measure_waits(model::Trace& trace, const PartnerIndex& partners, model::LocationId id,
                         std::uint64_t& violations);

}  // namespace kappa::analysis
