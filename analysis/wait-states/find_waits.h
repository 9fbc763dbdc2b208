#pragma once

#include "analysis/wait.h"

namespace kappa::analysis {

/// Matches the links of `trace`, corrects its clocks, adds notes on anomalies, and returns the
/// waits of this process's locations. Call it once for a trace. Collective over the analysis
/// processes.
Waits find_waits(model::Trace& trace);

}  // namespace kappa::analysis
