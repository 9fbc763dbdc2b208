// Follows the preprocessor through the user's files, to find what depends on the build's flags.
#pragma once

#include <clang/Lex/Preprocessor.h>

#include "source-mapper/frontend/clang/preprocessor/build_dependence.h"
#include "source-mapper/frontend/clang/preprocessor/conditional_directives.h"
#include "source-mapper/frontend/parser.h"

namespace kappa::source_mapper {

/// Fills in `result.build_variables` and `result.branches`, and gives `dependence` each expansion
/// of a macro that the build can override.
std::unique_ptr<clang::PPCallbacks> make_preprocessor_tracker(clang::Preprocessor& preprocessor,
                                                              const ParseJob& job,
                                                              ParseResult& result,
                                                              BuildDependence& dependence);

/// The absolute name, with links followed, of the file that `location` is expanded in.
std::string get_real_path(const clang::SourceManager& sources, clang::SourceLocation location);

}  // namespace kappa::source_mapper
