// Writes a run in other tools' formats, streaming, in memory that does not grow with the event
// count. The calling process must own all locations.
#pragma once

#include <functional>
#include <string_view>

#include "timeline/run.h"

namespace kappa::exporters {

/// Receives consecutive pieces of an output file.
using Sink = std::function<void(std::string_view)>;

/// Writes Paraver's records to `prv`, the state and event names to `pcf`, and the row names to
/// `row`.
void export_paraver(const timeline::Run& run, const Sink& prv, const Sink& pcf, const Sink& row);

/// Writes Perfetto's native format, a stream of TrackEvent protocol buffers.
void export_perfetto(const timeline::Run& run, const Sink& sink);

/// Writes the JSON Trace Event Format, which Perfetto and other viewers read. It is about three
/// times as large as the native format.
void export_trace_events(const timeline::Run& run, const Sink& sink);

}  // namespace kappa::exporters
