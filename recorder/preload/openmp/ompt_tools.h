// The program's own OMPT tools. A runtime supports one tool, and those take precedence.
#pragma once

#include <omp-tools.h>

#include <optional>

namespace kappa::recorder {

/// Runs the search for a tool that the runtime would run without the recorder. Returns what
/// `ompt_start_tool` must then return, or nothing if no tool has taken the interface.
std::optional<ompt_start_tool_result_t*> start_program_tool(unsigned version, const char* runtime);

}  // namespace kappa::recorder
