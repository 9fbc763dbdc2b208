#include "recorder/preload/openmp/locks.h"

#include "recorder/preload/openmp/openmp_runtimes.h"

namespace kappa::recorder {
namespace {

constexpr int slot_bits = 20;
constexpr int max_probes = 32;
// Only the pages in use take up memory. An array of TrackedLock would be written in full at the
// start of every process, since the compiler does not evaluate a million constructors.
using LockTable = std::array<TrackedLock, 1 << slot_bits>;
alignas(LockTable) std::array<std::byte, sizeof(LockTable)> lock_storage;
LockTable& get_locks() { return *reinterpret_cast<LockTable*>(lock_storage.data()); }

TrackedLock* find_lock_slot(Word address, bool inserts) {
  const Word home_index = hash_word(address) >> (64 - slot_bits);
  for (int probe = 0; probe < max_probes; ++probe) {
    TrackedLock& lock = get_locks()[(home_index + probe) % get_locks().size()];
    Word stored_address = lock.address.load(std::memory_order_relaxed);
    if (stored_address == 0 &&
        (!inserts || lock.address.compare_exchange_strong(stored_address, address))) {
      return inserts ? &lock : nullptr;
    }
    if (stored_address == address) return &lock;
  }
  return nullptr;
}

void log_lock(Thread& thread, RecordKind kind, const TrackedLock& lock, std::uint32_t order,
              bool is_openmp) {
  thread.log.write_event(kind, static_cast<std::uint32_t>(&lock - get_locks().data()), order,
                         is_openmp);
}

/// Returns the acquisition order of the thread's innermost critical section. It is stored per
/// thread because LLVM's runtime reports a release when the next thread may already hold the lock.
std::uint32_t& get_critical_order(const Thread& thread) {
  [[gnu::tls_model("initial-exec")]] thread_local std::array<std::uint32_t, 32> orders;
  return orders[thread.get_depth() % orders.size()];
}

TrackedLock* track_openmp_lock(const void* lock) {
  return track_lock(reinterpret_cast<Word>(lock));
}

void set_lock(Registers caller, Call call, void (*set)(void*), void* lock) {
  Thread* thread = claim_thread();
  if (thread == nullptr) return set(lock);
  Visit visit{*thread, caller, call};
  set(lock);
  visit.log_return();
  log_lock_acquire(*thread, track_openmp_lock(lock), true);
}

void unset_lock(Registers caller, Call call, void (*unset)(void*), void* lock) {
  Thread* thread = claim_thread();
  if (thread == nullptr) return unset(lock);
  const Visit visit{*thread, caller, call};
  log_lock_release(*thread, track_openmp_lock(lock), true);
  unset(lock);
}

/// Consecutive failed tests are merged into one event, like failed MPI polls.
int test_lock(Registers caller, Call call, int (*test)(void*), void* lock) {
  Thread* thread = claim_thread();
  if (thread == nullptr) return test(lock);
  const Word begin = read_ticks();
  const std::uint32_t node = thread->find_call_node(caller, call);
  const int result = test(lock);
  if (result != 0) {
    thread->enter_scope(node, begin);
    const Word end = read_ticks();
    thread->log.write_event_at(end, RecordKind::tick);
    log_lock_acquire(*thread, track_openmp_lock(lock), true);
    thread->leave_scope(end);
  } else {
    thread->sync_pause_state(begin);
    thread->open_scope(node, begin);
    const Word end = read_ticks();
    thread->close_scope(end);
    thread->log.write_poll(node, begin, end, process.max_poll_gap);
  }
  set_busy(false);
  return result;
}

}  // namespace

TrackedLock* find_lock(Word address) { return find_lock_slot(address, false); }
TrackedLock* track_lock(Word address) { return find_lock_slot(address, true); }

void log_lock_acquire(Thread& thread, TrackedLock* lock, bool is_openmp) {
  if (lock == nullptr) return;
  if (lock->owner == &thread) {
    ++lock->depth;
    return;
  }
  lock->owner = &thread;
  lock->depth = 1;
  ++lock->order;
  log_lock(thread, RecordKind::acquire, *lock, lock->order, is_openmp);
}

void log_lock_release(Thread& thread, TrackedLock* lock, bool is_openmp) {
  if (lock == nullptr) return;
  if (lock->owner != &thread) log_lock_acquire(thread, lock, is_openmp);  // before it was tracked
  if (--lock->depth != 0) return;
  lock->owner = nullptr;
  log_lock(thread, RecordKind::release, *lock, lock->order, is_openmp);
}

void log_shared_transfer(Thread& thread, TrackedLock* lock) {
  if (lock == nullptr) return;
  const std::uint32_t order = ++std::atomic_ref{lock->order};
  log_lock(thread, RecordKind::acquire, *lock, order, false);
  log_lock(thread, RecordKind::release, *lock, order, false);
}

void begin_critical(Thread& thread, Word lock) {
  const Word time = read_ticks();
  const Node& critical = thread.get_scope_node(thread.get_depth() - 1);
  thread.log.write_event_at(time, RecordKind::tick);
  if (TrackedLock* tracked = track_lock(lock)) {
    get_critical_order(thread) = ++tracked->order;
    log_lock(thread, RecordKind::acquire, *tracked, get_critical_order(thread), true);
  }
  thread.enter_scope(
      thread.paths.get_child_node(critical.parent, Call::critical_block, critical.address), time);
}

void end_critical(Thread& thread, Word lock) {
  if (!thread.is_innermost_scope(Call::critical_block)) return;
  const Word time = read_ticks();
  thread.leave_scope(time);
  if (const TrackedLock* tracked = find_lock(lock))
    log_lock(thread, RecordKind::release, *tracked, get_critical_order(thread), true);
  thread.leave_scope(time);
}

// Each routine has one symbol version for libgomp's callers and one for libomp's (see openmp.map).
// The names with an underscore are Fortran's.
#define KAPPA_LOCK_ROUTINE(Result, action, name, symbol)                             \
  KAPPA_ENTRY Result symbol(void* lock) {                                            \
    return action(KAPPA_CALLER, Call::name, KAPPA_GOMP(symbol), lock);               \
  }                                                                                  \
  KAPPA_ENTRY Result llvm_##symbol(void* lock) {                                     \
    const RuntimeIndex runtime = select_llvm_runtime(__builtin_return_address(0));   \
    return action(KAPPA_CALLER, Call::name,                                          \
                  KAPPA_RUNTIME_FUNCTION(llvm_##symbol, symbol, runtime), lock);     \
  }                                                                                  \
  asm(".symver " #symbol "," #symbol "@@@OMP_3.0\n.symver llvm_" #symbol "," #symbol \
      "@VERSION,remove");
#define KAPPA_LOCK_ROUTINES(Result, action, name) \
  KAPPA_LOCK_ROUTINE(Result, action, name, name) KAPPA_LOCK_ROUTINE(Result, action, name, name##_)
KAPPA_LOCK_ROUTINES(void, set_lock, omp_set_lock)
KAPPA_LOCK_ROUTINES(void, set_lock, omp_set_nest_lock)
KAPPA_LOCK_ROUTINES(void, unset_lock, omp_unset_lock)
KAPPA_LOCK_ROUTINES(void, unset_lock, omp_unset_nest_lock)
KAPPA_LOCK_ROUTINES(int, test_lock, omp_test_lock)
KAPPA_LOCK_ROUTINES(int, test_lock, omp_test_nest_lock)

}  // namespace kappa::recorder
