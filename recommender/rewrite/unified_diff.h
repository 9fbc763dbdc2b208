#pragma once

#include "recommender/hint.h"

namespace kappa::recommender {

/// Returns the replacements of each file, by its name.
std::map<std::string, std::vector<Replacement>> group_by_file(
    std::span<const Replacement> replacements);

/// Returns the new text of each file that `replacements` change, by its name. No file is written.
std::map<std::string, std::string> compute_patched_texts(std::span<const Replacement> replacements,
                                                         source_mapper::SourceMap& sources);

/// Returns `replacements` as a diff that `patch -p1` applies in the source directory.
std::string make_unified_diff(std::span<const Replacement> replacements,
                              source_mapper::SourceMap& sources);

}  // namespace kappa::recommender
