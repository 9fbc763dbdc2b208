#pragma once

#include <string>
#include <vector>

#include "recorder/format/state_format.h"

namespace kappa::recorder {

/// Adds the counters `names` to `settings`, and returns those that this machine does not support.
/// Throws InputError for an unknown name, or for more than `max_counters`.
std::vector<std::string> choose_counters(const std::vector<std::string>& names, Settings& settings);

}  // namespace kappa::recorder
