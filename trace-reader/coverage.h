// Finds the gaps in coverage that no single record shows.
#pragma once

#include "trace-reader/archive.h"
#include "trace-reader/definitions.h"

namespace kappa::trace_reader {

/// Adds notes to `trace.notes` for programming models that Kappa does not analyse, ranks that stop
/// before MPI_Finalize, and files that have lost records. Collective over `trace.process_group`.
/// The call paths must be merged, and the other notes shared.
void note_coverage_gaps(model::Trace& trace, const Definitions& definitions,
                        const Archive& archive);

}  // namespace kappa::trace_reader
