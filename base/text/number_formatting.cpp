#include "base/text/number_formatting.h"

#include <fmt/format.h>

#include <cmath>

namespace kappa::base {

std::string format_duration(double seconds) {
  if (seconds == 0) return "0 s";
  double value = seconds;
  std::string_view unit = "s";
  for (const std::string_view smaller_unit : {"ms", "us", "ns"}) {
    if (std::abs(value) >= 0.9995) break;
    value *= 1000;
    unit = smaller_unit;
  }
  const int decimals = std::abs(value) >= 99.95 ? 0 : std::abs(value) >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

std::string format_percent(double fraction) {
  const double percent = 100 * fraction;
  if (percent > 0 && percent < 0.05) return "<0.1%";
  return fmt::format("{:.{}f}%", percent, percent != 0 && std::abs(percent) < 9.95 ? 1 : 0);
}

std::string format_count(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

}  // namespace kappa::base
