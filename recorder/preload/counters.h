// The perf_event counters of an operating-system thread.
#pragma once

#include "recorder/format/state_format.h"

namespace kappa::recorder {

using Counts = std::array<Word, max_counters>;

/// Opens the counters named in the settings for the calling thread.
void open_counters();
void close_counters();
/// Must be called when the program closes or replaces `descriptor`, which may be a counter's.
void note_closed_descriptor(unsigned descriptor);

/// Returns the calling thread's counter increments since its previous call.
Counts read_counters();

}  // namespace kappa::recorder
