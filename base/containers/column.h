// The growable array behind every table whose size follows the number of events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

namespace kappa::base {

/// Prefetches 384 bytes after `row` (`direction` 1), before it (-1), or `row` itself (0). A pass
/// that interleaves many locations reads more streams than the hardware prefetcher tracks.
inline void prefetch_ahead(const void* row, int direction) {
  const std::intptr_t address =
      reinterpret_cast<std::intptr_t>(row) + direction * std::intptr_t{384};
  __builtin_prefetch(reinterpret_cast<const void*>(address));
  asm volatile("");  // gcc drops the calls of a function that only prefetches
}

/// Untyped storage: on the heap while small, then an anonymous mapping that grows without copying,
/// and a spill file past the limit of memory_limit.h.
class ColumnMemory {
 public:
  ColumnMemory() = default;
  ColumnMemory(ColumnMemory&& other) noexcept { swap(other); }
  ColumnMemory& operator=(ColumnMemory&& other) noexcept {
    swap(other);
    return *this;
  }
  ~ColumnMemory();

  /// Keeps the content, but may move it.
  void ensure_capacity(std::size_t min_bytes);
  /// Allocates `bytes` zero bytes. The storage must be empty.
  void allocate_zeroed(std::size_t bytes);
  /// Frees the storage past the first `used_bytes`.
  void shrink_capacity(std::size_t used_bytes);
  void* data() const { return data_; }
  std::size_t capacity() const { return capacity_; }

 private:
  enum class Backing : char { heap, mapping, file };
  void swap(ColumnMemory& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(capacity_, other.capacity_);
    std::swap(reserved_, other.reserved_);
    std::swap(backing_, other.backing_);
  }
  void reserve(std::size_t min_bytes);
  void release_memory();

  void* data_ = nullptr;
  std::size_t capacity_ = 0;  // of a mapping: the part whose pages are populated
  std::size_t reserved_ = 0;
  Backing backing_ = Backing::heap;
};

/// A move-only vector of trivially copyable rows, with unchecked indices.
template <class Row>
class Column {
  static_assert(std::is_trivially_copyable_v<Row>);

 public:
  Column() = default;
  /// `size` rows of zero bytes.
  explicit Column(std::size_t size) : size_{size} { memory_.allocate_zeroed(size * sizeof(Row)); }
  Column(Column&& other) noexcept { *this = std::move(other); }
  Column& operator=(Column&& other) noexcept {
    memory_ = std::move(other.memory_);
    std::swap(size_, other.size_);
    return *this;
  }

  void push_back(const Row& row) {
    if ((size_ + 1) * sizeof(Row) > memory_.capacity()) [[unlikely]] {
      memory_.ensure_capacity((size_ + 1) * sizeof(Row));
    }
    begin()[size_++] = row;
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }
  void shrink_to_fit() { memory_.shrink_capacity(size_ * sizeof(Row)); }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Row* begin() { return static_cast<Row*>(memory_.data()); }
  Row* end() { return begin() + size_; }
  const Row* begin() const { return static_cast<const Row*>(memory_.data()); }
  const Row* end() const { return begin() + size_; }
  Row& operator[](std::size_t row) { return begin()[row]; }
  const Row& operator[](std::size_t row) const { return begin()[row]; }
  /// See `prefetch_ahead` for `direction`.
  void prefetch(std::size_t row, int direction = 1) const {
    prefetch_ahead(begin() + row, direction);
  }
  Row& back() { return begin()[size_ - 1]; }
  const Row& back() const { return begin()[size_ - 1]; }

 private:
  ColumnMemory memory_;
  std::size_t size_ = 0;
};

}  // namespace kappa::base
