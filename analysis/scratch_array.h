#pragma once

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

namespace kappa::analysis {

/// A zero-filled array whose memory is cached for each thread. It makes a sparse use cost time in
/// proportion to the entries written, not to the array's size.
///
/// The user must reset the entries that it wrote before the array is destroyed. If an exception
/// prevents that, the memory is freed, so no value ever reaches a later use.
template <class Value>
class ScratchArray {
 public:
  explicit ScratchArray(std::size_t min_size) {
    if (std::vector<std::vector<Value>>& pool = get_pool(); !pool.empty()) {
      values_ = std::move(pool.back());
      pool.pop_back();
    }
    values_.resize(std::max(values_.size(), min_size));
  }
  ScratchArray(const ScratchArray&) = delete;
  ScratchArray& operator=(const ScratchArray&) = delete;
  ~ScratchArray() {
    // The capacity test keeps `push_back` from allocating, and so from throwing.
    std::vector<std::vector<Value>>& pool = get_pool();
    if (std::uncaught_exceptions() == 0 && pool.size() < pool.capacity())
      pool.push_back(std::move(values_));
  }

  Value* data() { return values_.data(); }

 private:
  static constexpr std::size_t max_pool_size = 4;

  static std::vector<std::vector<Value>>& get_pool() {
    thread_local std::vector<std::vector<Value>> pool;
    pool.reserve(max_pool_size);
    return pool;
  }

  std::vector<Value> values_;
};

}  // namespace kappa::analysis
