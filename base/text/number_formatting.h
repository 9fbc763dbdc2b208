// Formats durations, percentages and counts for users.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kappa::base {

/// Formats `seconds` with three significant digits and a unit, such as "151 ms".
std::string format_duration(double seconds);
/// Formats `fraction`, where 1 is 100%, as in "24%", "3.1%" or "<0.1%".
std::string format_percent(double fraction);
/// Formats `count` and the singular `noun`, as in "1 rank" or "4,096 ranks".
std::string format_count(std::uint64_t count, std::string_view noun);

}  // namespace kappa::base
