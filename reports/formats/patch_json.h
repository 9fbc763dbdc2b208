#pragma once

#include <string>

namespace kappa::reports {

/// Formats the output of `kappa fix --format json`. Throws InputError if `patch` is not UTF-8.
std::string format_patch_json(const std::string& patch, double predicted_gain_s);

}  // namespace kappa::reports
