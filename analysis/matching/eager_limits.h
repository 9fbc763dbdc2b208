// The message size from which a standard-mode send waits for its receiver.
#pragma once

#include "model/trace.h"

namespace kappa::analysis {

/// Returns the limits that best explain a sample of the trace's sends, together with the recorder's
/// own measurement where the archive has one. Needs matched messages. Collective over the analysis
/// processes.
model::EagerLimits estimate_eager_limits(const model::Trace& trace);

}  // namespace kappa::analysis
