#include "pattern-rules/facts/facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace kappa::pattern_rules {
namespace {

/// Formats `value` in the largest of `units` that leaves it at least 1. Each unit is `step` times
/// the previous one.
std::string format_scaled(double value, double step,
                          std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  return value >= 100 ? fmt::format("{:.0f} {}", value, *unit)
                      : fmt::format("{:.3g} {}", value, *unit);
}

std::size_t compute_edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t substitution_cost = diagonal + (character == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({substitution_cost, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string format_fact(FactInfo::Unit unit, double value) {
  switch (unit) {
    case FactInfo::Unit::flag:
      return value != 0 ? "yes" : "no";
    case FactInfo::Unit::bytes:
      return format_scaled(value, 1024, {"bytes", "KiB", "MiB", "GiB"});
    case FactInfo::Unit::seconds:
      return format_scaled(value * 1e9, 1000, {"ns", "us", "ms", "s"});
    case FactInfo::Unit::percent:
      return fmt::format("{:.0f}%", value * 100);
    case FactInfo::Unit::ratio:
      return fmt::format("{:.3g}", value);
    case FactInfo::Unit::number:
      break;
  }
  return fmt::format("{:.0f}", value);
}

std::string_view find_nearest_name(std::string_view input,
                                   std::span<const std::string_view> names) {
  return *std::ranges::min_element(
      names, {}, [&](std::string_view name) { return compute_edit_distance(input, name); });
}

}  // namespace kappa::pattern_rules
