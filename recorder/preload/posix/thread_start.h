// The start of a thread that the program creates. It never calls malloc() or free(), because glibc
// reserves an arena of 64 MiB for a thread at its first such call.
#pragma once

#include <pthread.h>

#include "recorder/preload/thread.h"

namespace kappa::recorder {

using ThreadBody = void*(void*);

struct ThreadStart {
  ThreadBody* body;
  void* argument;
  Thread* record;  // null if the thread is not recorded until it joins a team
  std::uint32_t sequence;
  std::size_t stack_size;
  Word stack_end;  // 0 unless the program provides the stack
  bool is_helper;  // of MPI or an OpenMP runtime
  ThreadStart* next_free;
};

/// Returns an object with the stack fields set from `attributes`, or null for lack of memory.
ThreadStart* allocate_thread_start(const pthread_attr_t* attributes);
void free_thread_start(ThreadStart* start);

/// The start routine for a ThreadStart, which it frees. It leaves no frame under the thread's body.
void* run_thread(void* thread_start);

}  // namespace kappa::recorder
