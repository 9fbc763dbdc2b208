// POSIX and C11 threads. A mutex is recorded only from the first time that a thread has to wait for
// it.
#include <pthread.h>
#include <threads.h>

#include <bit>
#include <optional>
#include <utility>

#include "recorder/preload/next_symbol.h"
#include "recorder/preload/openmp/locks.h"
#include "recorder/preload/openmp/teams.h"
#include "recorder/preload/posix/deadline.h"
#include "recorder/preload/posix/launchers.h"
#include "recorder/preload/posix/thread_start.h"
#include "recorder/preload/unobserved_work.h"

namespace kappa::recorder {
namespace {

constexpr const char* condition_version = "GLIBC_2.3.2";

Thread* claim_thread_for_caller(Registers caller) {
  return is_in_llvm_runtime(caller.pc) ? nullptr : claim_thread();
}
Word get_mutex_address(const void* mutex) { return reinterpret_cast<Word>(mutex); }

/// `create(start, start_argument)` creates the thread, and returns 0 on success.
template <class Create>
int create_thread(Registers caller, const pthread_attr_t* attributes, ThreadBody* body,
                  void* argument, const Create& create) {
  static constinit std::atomic<std::uint32_t> thread_count;
  if (process.state == nullptr && process.is_loaded && !is_launcher() &&
      start_and_claim_thread() != nullptr) {
    set_busy(false);
  }
  ThreadStart* start =
      process.state != nullptr || !process.is_loaded ? allocate_thread_start(attributes) : nullptr;
  if (start == nullptr) return create(body, argument);
  start->body = body;
  start->argument = argument;
  // Threads of MPI, of the OpenMP runtime and of library constructors get no record here.
  Thread* creator = claim_thread_for_caller(caller);
  start->is_helper = creator == nullptr && is_thread_known();
  std::optional<Visit> visit;
  if (creator != nullptr) {
    visit.emplace(*creator, caller, Call::pthread_create);
    report_unobserved_llvm_runtime(caller.pc);
    start->record = Thread::create_record(ThreadRole::posix);
  }
  Thread* const record = start->record;
  const std::uint32_t sequence = start->sequence = record != nullptr ? ++thread_count : 0;
  const int result = create(run_thread, start);
  if (result != 0) {
    free_thread_start(start);
    if (record != nullptr) record->release_record();
  } else if (record != nullptr) {
    creator->log.write_event(RecordKind::thread_create, 0, sequence);
  }
  return result;
}

template <class Condition, class Mutex, class... Rest>
int wait_on_condition(Registers caller, Call call, int (*next)(Condition*, Mutex*, Rest...),
                      Condition* condition, Mutex* mutex, Rest... rest) {
  Thread* thread = claim_thread_for_caller(caller);
  if (thread == nullptr) return next(condition, mutex, rest...);
  Visit visit{*thread, caller, call};
  TrackedLock* lock = track_lock(get_mutex_address(mutex));
  log_lock_release(*thread, lock, false);
  const int result = next(condition, mutex, rest...);
  visit.log_return();
  log_lock_acquire(*thread, lock, false);
  return result;
}

template <class Object>
int record_call(Registers caller, Call call, int (*next)(Object*), Object* object) {
  Thread* thread = claim_thread_for_caller(caller);
  if (thread == nullptr) return next(object);
  const Visit visit{*thread, caller, call};
  return next(object);
}

static_assert(thrd_success == 0, "the helpers below take 0 for success in both interfaces");

template <class... Rest>
int join_thread(Registers caller, Call call, int (*next)(pthread_t, Rest...),
                pthread_t target_thread, Rest... rest) {
  Thread* thread = claim_thread_for_caller(caller);
  if (thread == nullptr) return next(target_thread, rest...);
  Visit visit{*thread, caller, call};
  const int result = next(target_thread, rest...);
  TrackedLock* thread_entry = result == 0 ? find_lock(target_thread) : nullptr;
  visit.log_return();
  if (thread_entry != nullptr && thread_entry->order != 0) {
    thread->log.write_event(RecordKind::thread_wait, 0, std::exchange(thread_entry->order, 0));
  }
  return result;
}

/// Returns nothing if `mutex` is held, and otherwise the result of locking it.
std::optional<int> try_lock_mutex(pthread_mutex_t* mutex) {
  const int result = pthread_mutex_trylock(mutex);
  return result != EBUSY ? std::optional{result} : std::nullopt;
}
std::optional<int> try_lock_mutex(mtx_t* mutex) {
  const int result = mtx_trylock(mutex);
  return result != thrd_busy ? std::optional{result} : std::nullopt;
}

// These two are inlined, since every uncontended lock passes through them.
template <class Mutex, class... Deadline>
[[gnu::always_inline]] inline int lock_mutex(Registers caller, Call call,
                                             int (*next)(Mutex*, Deadline...), Mutex* mutex,
                                             Deadline... deadline) {
  if (tls_state.thread == nullptr || is_thread_busy() || !is_valid_deadline(deadline...))
    return next(mutex, deadline...);
  if (find_lock(get_mutex_address(mutex)) == nullptr) {
    if (const std::optional<int> result = try_lock_mutex(mutex)) return *result;
  }
  Thread* thread = claim_thread_for_caller(caller);
  if (thread == nullptr) return next(mutex, deadline...);
  Visit visit{*thread, caller, call};
  TrackedLock* lock = track_lock(get_mutex_address(mutex));
  const int result = next(mutex, deadline...);
  visit.log_return();
  if (result == 0) log_lock_acquire(*thread, lock, false);
  return result;
}

template <class Mutex>
[[gnu::always_inline]] inline int unlock_mutex(Registers caller, Call call, int (*next)(Mutex*),
                                               Mutex* mutex) {
  TrackedLock* lock = tls_state.thread != nullptr && !tls_state.is_busy
                          ? find_lock(get_mutex_address(mutex))
                          : nullptr;
  Thread* thread = lock != nullptr ? claim_thread_for_caller(caller) : nullptr;
  if (thread == nullptr) return next(mutex);
  const Visit visit{*thread, caller, call};
  log_lock_release(*thread, lock, false);
  return next(mutex);
}

}  // namespace

KAPPA_ENTRY int pthread_create(pthread_t* new_thread, const pthread_attr_t* attributes,
                               void* (*body)(void*), void* argument) noexcept {
  return create_thread(
      KAPPA_CALLER, attributes, body, argument, [&](ThreadBody* start, void* start_argument) {
        return KAPPA_NEXT(pthread_create)(new_thread, attributes, start, start_argument);
      });
}

// glibc passes a C11 thread's result on as a pointer, so both kinds of start routine are alike.
KAPPA_ENTRY int thrd_create(thrd_t* new_thread, thrd_start_t body, void* argument) {
  return create_thread(
      KAPPA_CALLER, nullptr, reinterpret_cast<ThreadBody*>(reinterpret_cast<void*>(body)), argument,
      [&](ThreadBody* start, void* start_argument) {
        return KAPPA_NEXT(thrd_create)(
            new_thread, reinterpret_cast<thrd_start_t>(reinterpret_cast<void*>(start)),
            start_argument);
      });
}

KAPPA_ENTRY int pthread_join(pthread_t target_thread, void** value) {
  return join_thread(KAPPA_CALLER, Call::pthread_join, KAPPA_NEXT(pthread_join), target_thread,
                     value);
}
KAPPA_LIBC_SYMBOL(pthread_timedjoin_np)
KAPPA_ENTRY int pthread_timedjoin_np(pthread_t target_thread, void** value,
                                     const timespec* deadline) {
  return join_thread(KAPPA_CALLER, Call::pthread_timedjoin_np, KAPPA_LIBC(pthread_timedjoin_np),
                     target_thread, value, deadline);
}
KAPPA_LIBC_SYMBOL(pthread_clockjoin_np)
KAPPA_ENTRY int pthread_clockjoin_np(pthread_t target_thread, void** value, clockid_t clock,
                                     const timespec* deadline) {
  return join_thread(KAPPA_CALLER, Call::pthread_clockjoin_np, KAPPA_LIBC(pthread_clockjoin_np),
                     target_thread, value, clock, deadline);
}
KAPPA_LIBC_SYMBOL(thrd_join)
KAPPA_ENTRY int thrd_join(thrd_t target_thread, int* value) {
  return join_thread(KAPPA_CALLER, Call::thrd_join, KAPPA_LIBC(thrd_join), target_thread, value);
}

KAPPA_ENTRY int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  const auto next = KAPPA_NEXT(pthread_mutex_lock);
  if (tls_state.thread == nullptr) return next(mutex);
  return lock_mutex(KAPPA_CALLER, Call::pthread_mutex_lock, next, mutex);
}
KAPPA_LIBC_SYMBOL(pthread_mutex_timedlock)
KAPPA_ENTRY int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* deadline) noexcept {
  return lock_mutex(KAPPA_CALLER, Call::pthread_mutex_timedlock,
                    KAPPA_LIBC(pthread_mutex_timedlock), mutex, deadline);
}
KAPPA_LIBC_SYMBOL(pthread_mutex_clocklock)
KAPPA_ENTRY int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                                        const timespec* deadline) noexcept {
  return lock_mutex(KAPPA_CALLER, Call::pthread_mutex_clocklock,
                    KAPPA_LIBC(pthread_mutex_clocklock), mutex, clock, deadline);
}
KAPPA_ENTRY int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  const auto next = KAPPA_NEXT(pthread_mutex_unlock);
  if (tls_state.thread == nullptr) return next(mutex);
  return unlock_mutex(KAPPA_CALLER, Call::pthread_mutex_unlock, next, mutex);
}
KAPPA_LIBC_SYMBOL(mtx_lock)
KAPPA_ENTRY int mtx_lock(mtx_t* mutex) {
  return lock_mutex(KAPPA_CALLER, Call::mtx_lock, KAPPA_LIBC(mtx_lock), mutex);
}
KAPPA_LIBC_SYMBOL(mtx_timedlock)
KAPPA_ENTRY int mtx_timedlock(mtx_t* mutex, const timespec* deadline) {
  return lock_mutex(KAPPA_CALLER, Call::mtx_timedlock, KAPPA_LIBC(mtx_timedlock), mutex, deadline);
}
KAPPA_LIBC_SYMBOL(mtx_unlock)
KAPPA_ENTRY int mtx_unlock(mtx_t* mutex) {
  return unlock_mutex(KAPPA_CALLER, Call::mtx_unlock, KAPPA_LIBC(mtx_unlock), mutex);
}

KAPPA_LIBC_SYMBOL(cnd_wait)
KAPPA_ENTRY int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return wait_on_condition(KAPPA_CALLER, Call::cnd_wait, KAPPA_LIBC(cnd_wait), condition, mutex);
}
KAPPA_LIBC_SYMBOL(cnd_timedwait)
KAPPA_ENTRY int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  return wait_on_condition(KAPPA_CALLER, Call::cnd_timedwait, KAPPA_LIBC(cnd_timedwait), condition,
                           mutex, deadline);
}
KAPPA_LIBC_SYMBOL(cnd_signal)
KAPPA_ENTRY int cnd_signal(cnd_t* condition) {
  return record_call(KAPPA_CALLER, Call::cnd_signal, KAPPA_LIBC(cnd_signal), condition);
}
KAPPA_LIBC_SYMBOL(cnd_broadcast)
KAPPA_ENTRY int cnd_broadcast(cnd_t* condition) {
  return record_call(KAPPA_CALLER, Call::cnd_broadcast, KAPPA_LIBC(cnd_broadcast), condition);
}

KAPPA_ENTRY int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return wait_on_condition(KAPPA_CALLER, Call::pthread_cond_wait,
                           KAPPA_NEXT(pthread_cond_wait, condition_version), condition, mutex);
}
KAPPA_ENTRY int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                       const timespec* deadline) {
  return wait_on_condition(KAPPA_CALLER, Call::pthread_cond_timedwait,
                           KAPPA_NEXT(pthread_cond_timedwait, condition_version), condition, mutex,
                           deadline);
}
KAPPA_ENTRY int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                       clockid_t clock, const timespec* deadline) {
  return wait_on_condition(KAPPA_CALLER, Call::pthread_cond_timedwait,
                           KAPPA_NEXT(pthread_cond_clockwait), condition, mutex, clock, deadline);
}
KAPPA_ENTRY int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  return record_call(KAPPA_CALLER, Call::pthread_cond_signal,
                     KAPPA_NEXT(pthread_cond_signal, condition_version), condition);
}
KAPPA_ENTRY int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  return record_call(KAPPA_CALLER, Call::pthread_cond_broadcast,
                     KAPPA_NEXT(pthread_cond_broadcast, condition_version), condition);
}
KAPPA_ENTRY int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  return record_call(KAPPA_CALLER, Call::pthread_barrier_wait, KAPPA_NEXT(pthread_barrier_wait),
                     barrier);
}

}  // namespace kappa::recorder
