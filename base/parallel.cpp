#include "base/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <optional>
#include <vector>

namespace kappa::base {

namespace {

std::size_t get_thread_limit() {
  return tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
}

void run_on_new_threads(std::size_t thread_count, std::size_t count,
                        const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next_index = 0;
  const auto run_tasks = [&] {
    for (std::size_t task = next_index++; task < count; task = next_index++) work(task);
  };
  std::vector<std::future<void>> workers;
  while (workers.size() + 1 < std::min(thread_count, count))
    workers.push_back(std::async(std::launch::async, run_tasks));
  run_tasks();
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace

void set_thread_count(unsigned count) {
  static auto* limit = new std::optional<tbb::global_control>;  // outlives TBB's own statics
  limit->reset();
  if (count != 0) limit->emplace(tbb::global_control::max_allowed_parallelism, count);
}

void for_each_index(std::size_t count, const std::function<void(std::size_t)>& work) {
#ifdef __SANITIZE_THREAD__
  // ThreadSanitizer cannot see the synchronisation inside an uninstrumented libtbb.
  run_on_new_threads(get_thread_limit(), count, work);
#else
  tbb::parallel_for(std::size_t{0}, count, work);
#endif
}

void for_each_index_with_full_stack(std::size_t count,
                                    const std::function<void(std::size_t)>& work) {
  const auto core_count = static_cast<std::size_t>(tbb::this_task_arena::max_concurrency());
  run_on_new_threads(std::min({std::size_t{16}, core_count, get_thread_limit()}), count, work);
}

void for_each_chunk(std::size_t count, const std::function<void(std::size_t, std::size_t)>& work) {
  const std::size_t chunk_count = (count >> 18) + 1;
  if (chunk_count == 1) return work(0, count);
  for_each_index(chunk_count, [&](std::size_t chunk_index) {
    work(count * chunk_index / chunk_count, count * (chunk_index + 1) / chunk_count);
  });
}

}  // namespace kappa::base
