#pragma once

#include <cstddef>
#include <functional>

#include "base/distributed/process_group.h"

namespace kappa::base {

/// Sets the number of threads that the functions below use; 0 means one per core. Not thread-safe.
void set_thread_count(unsigned count);

/// Calls `work` concurrently for each index below `count`, and rethrows an exception from it.
void for_each_index(std::size_t count, const std::function<void(std::size_t)>& work);

/// As `for_each_index`, on at most 16 new threads that have the system's stack size. TBB's workers
/// have smaller stacks, which Clang's parser overflows.
void for_each_index_with_full_stack(std::size_t count,
                                    const std::function<void(std::size_t)>& work);

/// Splits [0, `count`) into chunks of at most 2^18 indices, and calls `work(first, end)` for them
/// concurrently.
void for_each_chunk(std::size_t count, const std::function<void(std::size_t, std::size_t)>& work);

/// As `for_each_index`, for `work` that calls collectives of `process_group`. With several
/// processes the calls run in sequence, so that all make their collectives in the same order.
inline void run_concurrently(const ProcessGroup& process_group, std::size_t count,
                             const std::function<void(std::size_t)>& work) {
  if (process_group.is_single_process()) return for_each_index(count, work);
  for (std::size_t task_index = 0; task_index < count; ++task_index) work(task_index);
}

}  // namespace kappa::base
