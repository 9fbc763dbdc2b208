// The part of `kappa record` that `kappa run` shares.
#pragma once

#include "cli/command.h"
#include "recorder/recording.h"

namespace kappa::cli {

/// Parses a duration such as 0.5, 20ms or 10m into seconds. Throws InputError.
double parse_seconds(const std::string& text);

/// Declares the command to record and the recording options. `directory_option` is the name of the
/// option for the trace directory.
void add_record_options(Command& command, recorder::RecordOptions& options,
                        const std::string& directory_option);

}  // namespace kappa::cli
