#pragma once

#include <optional>

#include "analysis/partners.h"

namespace kappa::analysis {

struct ClockCorrection {
  std::uint64_t rank_count = 0;  // ranks whose timestamps changed
  model::Ticks max_offset = 0;
};

/// If the ranks' clocks disagree, corrects each by an offset and a drift. `partners` must be
/// rebuilt if any timestamps changed. `is_violated` says, if known, whether some call ends before
/// the call that it depends on begins. Collective over the analysis processes.
ClockCorrection repair_clocks(model::Trace& trace, const PartnerIndex& partners,
                              std::optional<bool> is_violated = {});

}  // namespace kappa::analysis
