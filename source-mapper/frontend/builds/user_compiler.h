// Runs the compiler that builds the user's program, on a mirror of the sources.
#pragma once

#include "source-mapper/frontend/parser.h"
#include "source-mapper/frontend/source_tree.h"

namespace kappa::source_mapper {

/// Returns the paths at which the compiler `program` from a compile_commands.json may be run. That
/// file is untrusted, so only a recognised compiler is accepted: one that root installed under /usr
/// or /opt, or one of the same name on PATH, and never a file in `tree`.
std::vector<std::string> find_trusted_compilers(const std::string& program, const SourceTree& tree);

/// Compiles the file of `job` with `patched_texts` in place of those files, and returns the first
/// error. Returns "" also if no compiler is known, or if it rejects the unpatched file too.
std::string find_compile_error(const ParseJob& job,
                               const std::map<std::string, std::string>& patched_texts);

/// The lines that give any output when the compiler preprocesses the file of `job`, or none if no
/// compiler is known or it fails. Directives other than conditionals give output.
std::optional<LinesByFile> find_active_lines(const ParseJob& job);

/// The first line of a compiler's or a build's `output` that reports an error, or else its last.
std::string find_error_message(const std::string& output);

}  // namespace kappa::source_mapper
