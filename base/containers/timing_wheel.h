#pragma once

#include <algorithm>
#include <bit>
#include <queue>
#include <utility>
#include <vector>

#include "base/containers/typed_index.h"

namespace kappa::base {

/// A priority queue of items by row, for a pass that visits every row in descending order. Items
/// due within 256 rows go to a ring of linked lists, and only the others to a heap.
template <class Item>
class TimingWheel {
 public:
  using u32 = std::uint32_t;

  /// Schedules `item` for `row`, which is less than `remaining_count`, the number of unvisited
  /// rows.
  void add_item(u32 row, u32 remaining_count, const Item& item) {
    if (ring_.empty())
      ring_.assign(std::bit_floor(std::clamp<u32>(remaining_count / 8, 1, 256)), none<u32>);
    if (remaining_count - row > ring_.size()) return overflow_.push({row, item});
    if (free_node_ == none<u32>) {
      free_node_ = static_cast<u32>(nodes_.size());
      nodes_.push_back({none<u32>});
    }
    const u32 node = std::exchange(free_node_, nodes_[free_node_].link);
    nodes_[node] = {std::exchange(ring_[row & (ring_.size() - 1)], node), item};
  }

  /// Calls `visit` with each item of `row`, which must be the highest unvisited row, and removes
  /// them.
  template <class Visit>
  void pop_items(u32 row, Visit visit) {
    if (ring_.empty()) return;
    for (u32& head = ring_[row & (ring_.size() - 1)]; head != none<u32>;) {
      Node& node = nodes_[head];
      visit(node.item);
      free_node_ = std::exchange(head, std::exchange(node.link, free_node_));
    }
    for (; !overflow_.empty() && overflow_.top().link == row; overflow_.pop())
      visit(overflow_.top().item);
  }

 private:
  struct Node {
    u32 link;  // the next in its list or, in the heap, its row
    Item item;
    bool operator<(const Node& other) const { return link < other.link; }
  };

  std::vector<u32> ring_;
  std::vector<Node> nodes_;
  u32 free_node_ = none<u32>;
  std::priority_queue<Node> overflow_;
};

}  // namespace kappa::base
