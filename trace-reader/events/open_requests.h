#pragma once

#include <vector>

#include "base/containers/galloping_search.h"
#include "base/containers/slot_map.h"

namespace kappa::trace_reader {

/// Maps each open request to its link's row. Most producers number requests in ascending order, so
/// a long backlog is a sorted vector, where a hash table would miss the CPU cache for every
/// request.
class OpenRequests {
 public:
  void add_request(std::uint64_t request, std::uint32_t row) {
    if (!backlog_.empty() && request <= backlog_.back().request) {
      extract_from_backlog(request);
    } else if (hashed_count_ >= max_hashed_count) {
      return backlog_.push_back({request, row});
    }
    ++hashed_count_;
    hashed_requests_.set_row(request, row);
  }

  /// Closes `request` and returns its row, or `none` if it was not open.
  std::uint32_t extract_row(std::uint64_t request) {
    std::uint32_t row =
        backlog_.empty() ? base::none<std::uint32_t> : extract_from_backlog(request);
    if (row == base::none<std::uint32_t>) {
      row = hashed_requests_.extract_row(request);
      hashed_count_ -= row != base::none<std::uint32_t> ? 1 : 0;
    }
    return row;
  }

 private:
  static constexpr std::size_t max_hashed_count = 32;
  struct [[gnu::packed]] Entry {
    std::uint64_t request;
    std::uint32_t row;
  };

  std::uint32_t extract_from_backlog(std::uint64_t request) {
    search_hint_ = base::find_partition_point(
        backlog_.size(), search_hint_,
        [&](std::size_t entry_index) { return backlog_[entry_index].request < request; });
    if (search_hint_ == backlog_.size() || backlog_[search_hint_].request != request)
      return base::none<std::uint32_t>;
    const std::uint32_t row = backlog_[search_hint_].row;
    backlog_[search_hint_].row = base::none<std::uint32_t>;
    if (row != base::none<std::uint32_t> && ++closed_count_ * 2 > backlog_.size()) {
      std::erase_if(backlog_,
                    [](const Entry& entry) { return entry.row == base::none<std::uint32_t>; });
      search_hint_ = closed_count_ = 0;
    }
    return row;
  }

  base::SlotMap<6> hashed_requests_;
  std::size_t hashed_count_ = 0;
  std::vector<Entry> backlog_;
  std::size_t closed_count_ = 0;  // entries of the backlog that are no longer open
  std::size_t search_hint_ = 0;
};

}  // namespace kappa::trace_reader
