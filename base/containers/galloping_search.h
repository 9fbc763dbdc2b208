#pragma once

#include <algorithm>
#include <cstddef>

namespace kappa::base {

/// Returns the first index below `size` for which `predicate` is false, or `size`. The predicate
/// must be true for a prefix of the indices only. The cost is logarithmic in the distance from
/// `hint`.
template <class Predicate>
std::size_t find_partition_point(std::size_t size, std::size_t hint, Predicate predicate) {
  std::size_t low = std::min(hint, size);  // true for all below `low`
  std::size_t high = low;                  // false from `high` on
  if (low < size && predicate(low)) {
    std::size_t stride = 1;
    for (++low; (high = std::min(low + stride - 1, size)) < size && predicate(high); stride *= 2) {
      low = high + 1;
    }
  } else {
    for (std::size_t stride = 1; low > 0 && !predicate(low - 1); stride *= 2) {
      high = low - 1;
      low = high - std::min(stride - 1, high);
    }
  }
  while (low < high) {
    const std::size_t middle = low + (high - low) / 2;
    if (predicate(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace kappa::base
