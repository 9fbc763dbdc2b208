// Task waits that can be found only when all threads of a rank have been read.
#pragma once

#include "trace-reader/events/local_paths.h"

namespace kappa::trace_reader {

/// Links the start of each task that has dependences to its creation and its predecessors' ends.
void link_task_dependences(model::Trace& trace, const model::Rank& rank,
                           base::Table<model::LocationId, LocationImportState>& import_states);

/// Score-P's taskgroup region holds the construct's body and does not show where the closing wait
/// begins. Its last step becomes a wait if it ends together with a task of another thread.
void find_taskgroup_waits(model::Trace& trace, const model::Rank& rank,
                          base::Table<model::LocationId, LocationImportState>& import_states);

}  // namespace kappa::trace_reader
