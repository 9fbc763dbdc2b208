// Parses the program again in each other way that its files may be built.
#pragma once

#include <functional>

#include "source-mapper/source_map.h"

namespace kappa::source_mapper {

/// Receives the sources of one configuration, and its description, such as "with DEBUG defined".
/// Returns whether to continue with the next configuration.
using BuildVisitor = std::function<bool(SourceMap& sources, const std::string& description)>;

/// Calls `visit` for each configuration of the program in `sources` that compiles, except the one
/// already parsed. `is_traced_program` says whether the trace's binary is that program. Returns "",
/// or the reason why some configurations were not visited, in whole sentences.
std::string visit_other_configurations(SourceMap& sources, bool is_traced_program,
                                       const BuildVisitor& visit);

}  // namespace kappa::source_mapper
