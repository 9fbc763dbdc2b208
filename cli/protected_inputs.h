// Keeps -o from replacing a file that Kappa reads. Links are followed, and hard links count as the
// same file. Each function throws InputError if `output` is such a file, and does nothing for
// standard output or a file that does not exist.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "pipeline/pipeline.h"

namespace kappa::cli {

using OutputPath = std::optional<std::filesystem::path>;

/// Protects every file that Kappa never writes: sources, build files, programs and parts of traces.
void protect_by_type(const OutputPath& output);

/// Protects every file that is neither empty nor an earlier report, since a recorded command may
/// read a file that it does not name.
void protect_unless_report(const OutputPath& output);

/// Protects `input`. `role` completes "it is ...", as in "an accept file".
void protect_file(const OutputPath& output, const std::filesystem::path& input,
                  std::string_view role);

/// Protects the trace or saved report, the rule files and the compile commands of `options`.
void protect_inputs(const OutputPath& output, const pipeline::AnalysisOptions& options);

/// Protects the sources of `analysis` that only their use identifies, such as an included table.
void protect_sources(const OutputPath& output, const pipeline::Analysis& analysis);

}  // namespace kappa::cli
