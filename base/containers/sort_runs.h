#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "base/containers/column.h"

namespace kappa::base {

/// Sorts `rows` stably by the projection `key`. It is fast if they are a few sorted runs.
template <class Row, class Key>
void sort_runs(Column<Row>& rows, Key key) {
  const auto is_less = [key](const Row& left, const Row& right) {
    return std::invoke(key, left) < std::invoke(key, right);
  };
  std::vector<Row*> boundaries{rows.begin()};
  while (boundaries.back() != rows.end())
    boundaries.push_back(std::is_sorted_until(boundaries.back(), rows.end(), is_less));
  const std::size_t run_count = boundaries.size() - 1;
  for (std::size_t width = 1; width < run_count; width *= 2) {
    for (std::size_t run = 0; run + width < run_count; run += 2 * width) {
      std::inplace_merge(boundaries[run], boundaries[run + width],
                         boundaries[std::min(run + 2 * width, run_count)], is_less);
    }
  }
}

}  // namespace kappa::base
