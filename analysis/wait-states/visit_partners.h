// Finds the call that each wait was waiting for.
#pragma once

#include "analysis/wait.h"

namespace kappa::analysis {

/// The partner's call path, and the `WaitMark` bits `partner_waiting` and `partner_serving`.
struct PartnerCall {
  std::uint32_t path : 24;
  std::uint32_t marks : 8;
};
static_assert(model::Timeline::max_path_count <= 1U << 24);

struct PartnerCalls {
  PerWaitValues calls;  // each value is a bit-cast PartnerCall
  /// For each call path, the time waited in it plus the time waited for it. Identical on all
  /// processes.
  base::Table<model::CallPathId, model::Ticks> wait_time_by_path;
};

/// Returns the partner's call for each local wait. The mark `partner_waiting` is expensive, so it
/// is computed only for waits of `chained_kinds`. Collective over the analysis processes.
PartnerCalls find_partner_calls(const model::Trace& trace, const Waits& waits,
                                WaitKinds chained_kinds);

}  // namespace kappa::analysis
