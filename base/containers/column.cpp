#include "base/containers/column.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "base/memory_limit.h"

namespace kappa::base {

namespace {

constexpr std::size_t min_mapping_bytes = 256 << 10;

std::size_t round_up_to_pages(std::size_t bytes) {
  const auto page_size = static_cast<std::size_t>(getpagesize());
  return (bytes + page_size - 1) / page_size * page_size;
}

/// One system call costs far less than a fault per page. Older kernels reject it, and fault as
/// usual.
void populate_pages(char* first, std::size_t bytes) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, since Linux 5.14
  madvise(first, bytes, populate_write);
}

/// Copies into a file mapping, with only one chunk of either side resident at a time.
void move_pages(char* source, char* destination, std::size_t bytes) {
  for (std::size_t offset = 0; offset < bytes;) {
    const std::size_t chunk_bytes = std::min(bytes - offset, std::size_t{2} << 20);
    std::memcpy(destination + offset, source + offset, chunk_bytes);
    madvise(source + offset, chunk_bytes, MADV_DONTNEED);
    madvise(destination + offset, chunk_bytes, MADV_DONTNEED);
    offset += chunk_bytes;
  }
}

}  // namespace

ColumnMemory::~ColumnMemory() { release_memory(); }

void ColumnMemory::release_memory() {
  if (data_ == nullptr) return;
  if (backing_ == Backing::file) return unmap_spill_memory(data_);
  count_table_memory(-static_cast<std::int64_t>(reserved_));
  if (backing_ == Backing::heap) {
    std::free(data_);
  } else {
    madvise(data_, reserved_, MADV_DONTNEED);  // unlike munmap, this can run concurrently
    munmap(data_, reserved_);
  }
}

void ColumnMemory::ensure_capacity(std::size_t min_bytes) {
  if (min_bytes <= capacity_) return;
  if (min_bytes > reserved_) reserve(min_bytes);
  if (backing_ != Backing::mapping) {
    capacity_ = reserved_;
    return;
  }
  const std::size_t offset = round_up_to_pages(capacity_);
  capacity_ = std::min(reserved_,
                       round_up_to_pages(min_bytes + std::min(min_bytes / 8, min_mapping_bytes)));
  populate_pages(static_cast<char*>(data_) + offset, capacity_ - offset);
}

void ColumnMemory::reserve(std::size_t min_bytes) {
  std::size_t requested_bytes = std::max({min_bytes, reserved_ * 2, std::size_t{64}});
  Backing backing = Backing::heap;
  if (requested_bytes >= min_mapping_bytes) {
    requested_bytes = round_up_to_pages(requested_bytes);
    const bool fits_in_memory =
        backing_ != Backing::file && can_allocate_table_memory(requested_bytes - reserved_);
    backing = fits_in_memory ? Backing::mapping : Backing::file;
  }
  void* data = nullptr;
  if (backing == Backing::heap) {
    data = std::realloc(data_, requested_bytes);
  } else if (backing == Backing::file) {
    data = map_spill_memory(requested_bytes);
  } else {
    data = backing_ == Backing::mapping ? mremap(data_, reserved_, requested_bytes, MREMAP_MAYMOVE)
                                        : mmap(nullptr, requested_bytes, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
  if (data == nullptr || data == MAP_FAILED) throw std::bad_alloc{};
  if (backing != backing_ || backing == Backing::file) {
    if (backing == Backing::file && backing_ != Backing::heap) {
      move_pages(static_cast<char*>(data_), static_cast<char*>(data), capacity_);
    } else if (capacity_ != 0) {
      std::memcpy(data, data_, capacity_);
    }
    release_memory();
    reserved_ = 0;
  }
  if (backing != Backing::file)
    count_table_memory(static_cast<std::int64_t>(requested_bytes - reserved_));
  data_ = data;
  reserved_ = requested_bytes;
  backing_ = backing;
}

void ColumnMemory::allocate_zeroed(std::size_t bytes) {
  ensure_capacity(bytes);
  if (backing_ == Backing::heap && bytes != 0) std::memset(data_, 0, bytes);
  shrink_capacity(bytes);
}

void ColumnMemory::shrink_capacity(std::size_t used_bytes) {
  if (backing_ == Backing::file || used_bytes == 0) return;
  const std::size_t retained_bytes =
      backing_ == Backing::heap ? used_bytes : round_up_to_pages(used_bytes);
  if (retained_bytes >= reserved_) return;
  if (backing_ == Backing::mapping) {
    munmap(static_cast<char*>(data_) + retained_bytes, reserved_ - retained_bytes);
  } else if (void* reallocated = std::realloc(data_, retained_bytes)) {
    data_ = reallocated;
  }
  count_table_memory(-static_cast<std::int64_t>(reserved_ - retained_bytes));
  reserved_ = retained_bytes;
  capacity_ = std::min(capacity_, retained_bytes);
}

}  // namespace kappa::base
