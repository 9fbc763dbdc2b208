// Lists of ranks as the user types them, such as "0-3,8".
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace kappa::recorder {

/// Returns whether `list` contains `rank`, or nothing if `list` is malformed.
inline std::optional<bool> find_rank(std::string_view list, unsigned rank) {
  const char* const end = list.data() + list.size();
  bool is_listed = false;
  for (const char* next = list.data();; ++next) {
    unsigned first = 0;
    auto result = std::from_chars(next, end, first);
    unsigned last = first;
    if (result.ec == std::errc{} && result.ptr != end && *result.ptr == '-') {
      result = std::from_chars(result.ptr + 1, end, last);
    }
    if (result.ec != std::errc{} || last < first) return std::nullopt;
    is_listed = is_listed || (rank >= first && rank <= last);
    next = result.ptr;
    if (next == end) return is_listed;
    if (*next != ',') return std::nullopt;
  }
}

/// Like `find_rank`, but an empty or malformed `list` selects every rank.
inline bool is_rank_selected(std::string_view list, unsigned rank) {
  return find_rank(list, rank).value_or(true);
}

}  // namespace kappa::recorder
