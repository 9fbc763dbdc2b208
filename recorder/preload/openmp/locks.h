// Tracks the order in which threads acquire each lock.
#pragma once

#include "recorder/preload/thread.h"

namespace kappa::recorder {

/// All fields but `address` are guarded by the program's lock itself.
struct TrackedLock {
  std::atomic<Word> address;
  const Thread* owner;
  std::uint32_t depth;
  std::uint32_t order;
};

/// Returns the entry of the lock at `address`, or null if it is not tracked. Thread-safe.
TrackedLock* find_lock(Word address);
/// Like `find_lock`, but adds a missing entry. Returns null if the table is full.
TrackedLock* track_lock(Word address);

/// Log the outermost acquisition and release of `lock`, which `thread` holds. `lock` may be null.
void log_lock_acquire(Thread& thread, TrackedLock* lock, bool is_openmp);
void log_lock_release(Thread& thread, TrackedLock* lock, bool is_openmp);
/// Logs an acquisition and its release at once, for a lock that several threads may hold together.
void log_shared_transfer(Thread& thread, TrackedLock* lock);

/// Log the acquisition and the release of the OpenMP critical section whose lock has the address
/// `lock`. `thread` must have entered the `Call::critical` scope.
void begin_critical(Thread& thread, Word lock);
void end_critical(Thread& thread, Word lock);

}  // namespace kappa::recorder
