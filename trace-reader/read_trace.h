#pragma once

#include <filesystem>

#include "model/trace.h"

namespace kappa::trace_reader {

/// Reads, in parallel, the locations that this process owns. `path` is an anchor file or its
/// directory. Collective over `process_group`. Throws InputError if nothing can be analysed.
model::Trace read_trace(const std::filesystem::path& path,
                        const base::ProcessGroup& process_group = {});

}  // namespace kappa::trace_reader
