#pragma once

#include "recorder/archive/job.h"
#include "recorder/archive/symbols.h"

namespace kappa::recorder {

/// Writes `directory`/traces.otf2 for `job`, on several threads. Empty values of `properties` are
/// omitted. Throws InputError on failure.
void write_archive(const Job& job, Symbolizer& symbolizer, const std::filesystem::path& directory,
                   const std::map<std::string, std::string>& properties);

}  // namespace kappa::recorder
