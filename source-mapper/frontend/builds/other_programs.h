// Finds the other programs in the source directory that may use a file of the traced one.
#pragma once

#include "source-mapper/frontend/code_base.h"

namespace kappa::source_mapper {

/// The programs, other than that of `code`, that may run code in `file`: those with another entry
/// point, and those that link another version of one of its files. Names are matched in the text,
/// so the list may hold too many.
std::vector<ProgramVariant> find_other_programs(CodeBase& code, const std::string& file);

}  // namespace kappa::source_mapper
