// The eager limits that the recorder has measured, as properties of the archive.
#pragma once

#include <map>
#include <string>

#include "recorder/archive/job.h"

namespace kappa::recorder {

std::map<std::string, std::string> get_eager_limit_properties(const Job& job);

}  // namespace kappa::recorder
