#pragma once

#include "recorder/archive/location.h"
#include "recorder/archive/traffic_filter.h"

namespace kappa::recorder {

/// Converts the records of one thread to OTF2 events, and closes the scopes that are open at the
/// end. `traffic_filter` is null for a run that was never paused.
void write_events(LocationWriter& location, Symbolizer& symbolizer, TrafficFilter* traffic_filter);

}  // namespace kappa::recorder
