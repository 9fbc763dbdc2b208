#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace kappa::base {

/// Formats the ascending `ranks` as in "rank 3" or "ranks 0-2, 7". Ranks after the sixth range are
/// only counted.
inline std::string format_ranks(std::span<const std::uint32_t> ranks) {
  if (ranks.empty()) return "no rank";
  constexpr std::size_t max_range_count = 6;
  std::vector<std::string> ranges;
  std::size_t first = 0;
  while (first < ranks.size() && ranges.size() < max_range_count) {
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    ranges.push_back(last == first ? fmt::to_string(ranks[first])
                                   : fmt::format("{}-{}", ranks[first], ranks[last]));
    first = last + 1;
  }
  return fmt::format("rank{} {}{}", ranks.size() == 1 ? "" : "s", fmt::join(ranges, ", "),
                     first < ranks.size() ? fmt::format(" and {} more", ranks.size() - first) : "");
}

}  // namespace kappa::base
