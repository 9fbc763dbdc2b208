#include "recorder/preload/posix/thread_start.h"

#include <mutex>
#include <utility>

#include "recorder/preload/openmp/locks.h"
#include "recorder/preload/unobserved_work.h"

namespace kappa::recorder {
namespace {

constinit SpinLock pool_lock;
ThreadStart* free_list = nullptr;

ThreadStart* pop_thread_start() {
  const std::scoped_lock lock{pool_lock};
  if (free_list == nullptr) {
    constexpr std::size_t count = 256;
    auto* const block = static_cast<ThreadStart*>(reserve_memory(count * sizeof(ThreadStart)));
    if (block == nullptr) return nullptr;
    for (ThreadStart& start : std::span{block, count}) {
      start.next_free = std::exchange(free_list, &start);
    }
  }
  return std::exchange(free_list, free_list->next_free);
}

[[gnu::noinline]] std::pair<ThreadBody*, void*> begin_thread(ThreadStart* pooled) {
  const ThreadStart start = *pooled;
  free_thread_start(pooled);
  // glibc keeps the thread descriptor at the top of a stack that it allocates, so the lower bound
  // is too low by the descriptor's size, which is less than the guard page.
  tls_state.stack_end = start.stack_end != 0 ? start.stack_end : pthread_self();
  tls_state.stack_begin = tls_state.stack_end - start.stack_size;
  if (Thread* thread = start.record) {
    set_busy(true);
    attach_thread(thread);
    const Word time = read_ticks();
    thread->mark_running(time);
    thread->sync_pause_state(time);
    thread->log.write_event_at(time, RecordKind::tick);
    thread->log.write_event(RecordKind::thread_begin, 0, start.sequence);
    // The lock table also maps the pthread_t to its sequence number, for pthread_join().
    if (TrackedLock* entry = track_lock(pthread_self())) entry->order = start.sequence;
    set_busy(false);
  } else if (start.is_helper) {
    mark_thread_known();
  } else {
    check_thread_at_end();
  }
  return {start.body, start.argument};
}

}  // namespace

ThreadStart* allocate_thread_start(const pthread_attr_t* attributes) {
  ThreadStart* start = pop_thread_start();
  if (start == nullptr) return nullptr;
  *start = {};
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  if (attributes == nullptr) attributes = &defaults;
  void* stack_begin = nullptr;
  pthread_attr_getstack(attributes, &stack_begin, &start->stack_size);
  start->stack_end = reinterpret_cast<Word>(stack_begin) + start->stack_size;
  pthread_attr_getstacksize(attributes, &start->stack_size);
  pthread_attr_destroy(&defaults);
  return start;
}

void free_thread_start(ThreadStart* start) {
  const std::scoped_lock lock{pool_lock};
  start->next_free = std::exchange(free_list, start);
}

void* run_thread(void* thread_start) {
  const auto [body, argument] = begin_thread(static_cast<ThreadStart*>(thread_start));
  return body(argument);
}

}  // namespace kappa::recorder
