#pragma once

#include <map>
#include <string>
#include <vector>

#include "recorder/trace_directory.h"

namespace kappa::recorder {

/// Runs `command` with `variables` added to the environment, and waits for it. Forwards the signals
/// that are sent only to this process. `output_to_stderr` redirects the command's standard output.
/// Throws std::system_error if it cannot be started.
TraceDirectory::Ending run_child(const std::vector<std::string>& command,
                                 const std::map<std::string, std::string>& variables,
                                 bool output_to_stderr);

}  // namespace kappa::recorder
