#pragma once

#include "cli/command.h"
#include "pipeline/pipeline.h"

namespace kappa::cli {

/// Declares the positional TRACE.
void add_trace_argument(Command& command, pipeline::AnalysisOptions& options);

/// Declares -o.
void add_output_option(Command& command, std::optional<std::filesystem::path>& output);

/// Declares -o, and returns an action that writes the result of `generate_text` there.
Action make_print_action(Command& command, std::string (*generate_text)());

/// Declares --source, -p, --build, -D, -U, -I, --rules, --jobs, --memory-limit, --region, --time,
/// --iterations and --what-if.
void add_analysis_options(Command& command, pipeline::AnalysisOptions& options);

}  // namespace kappa::cli
