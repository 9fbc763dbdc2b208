// Read-write locks and spin locks. Each is recorded from the first time that a thread has to wait.
#include <pthread.h>

#include "recorder/preload/next_symbol.h"
#include "recorder/preload/openmp/locks.h"
#include "recorder/preload/openmp/teams.h"
#include "recorder/preload/posix/deadline.h"

namespace kappa::recorder {
namespace {

template <class Lock, class... Deadline>
int acquire_lock(Registers caller, Call call, int (*wait_for_lock)(Lock*, Deadline...),
                 int (*try_lock)(Lock*), Lock* lock, Deadline... deadline) {
  if (tls_state.thread == nullptr || tls_state.is_busy || is_in_llvm_runtime(caller.pc) ||
      !is_valid_deadline(deadline...)) {
    return wait_for_lock(lock, deadline...);
  }
  if (const int result = try_lock(lock); result != EBUSY) return result;
  Thread* thread = claim_thread(caller.sp);
  if (thread == nullptr) return wait_for_lock(lock, deadline...);
  Visit visit{*thread, caller, call};
  TrackedLock* tracked = track_lock(reinterpret_cast<Word>(lock));
  const int result = wait_for_lock(lock, deadline...);
  visit.log_return();
  if (result == 0) log_shared_transfer(*thread, tracked);
  return result;
}

template <class Lock>
int release_lock(Registers caller, Call call, int (*unlock)(Lock*), Lock* lock) {
  TrackedLock* tracked = tls_state.thread != nullptr && !tls_state.is_busy
                             ? find_lock(reinterpret_cast<Word>(lock))
                             : nullptr;
  Thread* thread = tracked != nullptr ? claim_thread(caller.sp) : nullptr;
  if (thread == nullptr) return unlock(lock);
  const Visit visit{*thread, caller, call};
  log_shared_transfer(*thread, tracked);
  return unlock(lock);
}

}  // namespace

#define KAPPA_LOCK(Lock, name, try_name)                                                   \
  KAPPA_LIBC_SYMBOL(name)                                                                  \
  KAPPA_ENTRY int name(std::add_pointer_t<Lock> lock) noexcept {                           \
    return acquire_lock<Lock>(KAPPA_CALLER, Call::name, KAPPA_LIBC(name), try_name, lock); \
  }
#define KAPPA_TIMED_RWLOCKS(mode)                                                               \
  KAPPA_LIBC_SYMBOL(pthread_rwlock_timed##mode)                                                 \
  KAPPA_ENTRY int pthread_rwlock_timed##mode(pthread_rwlock_t* lock,                            \
                                             const timespec* deadline) noexcept {               \
    return acquire_lock(KAPPA_CALLER, Call::pthread_rwlock_timed##mode,                         \
                        KAPPA_LIBC(pthread_rwlock_timed##mode), pthread_rwlock_try##mode, lock, \
                        deadline);                                                              \
  }                                                                                             \
  KAPPA_LIBC_SYMBOL(pthread_rwlock_clock##mode)                                                 \
  KAPPA_ENTRY int pthread_rwlock_clock##mode(pthread_rwlock_t* lock, clockid_t clock,           \
                                             const timespec* deadline) noexcept {               \
    return acquire_lock(KAPPA_CALLER, Call::pthread_rwlock_clock##mode,                         \
                        KAPPA_LIBC(pthread_rwlock_clock##mode), pthread_rwlock_try##mode, lock, \
                        clock, deadline);                                                       \
  }
#define KAPPA_UNLOCK(Lock, name)                                                 \
  KAPPA_LIBC_SYMBOL(name)                                                        \
  KAPPA_ENTRY int name(std::add_pointer_t<Lock> lock) noexcept {                 \
    return release_lock<Lock>(KAPPA_CALLER, Call::name, KAPPA_LIBC(name), lock); \
  }
KAPPA_LOCK(pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_tryrdlock)
KAPPA_LOCK(pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_trywrlock)
KAPPA_TIMED_RWLOCKS(rdlock)
KAPPA_TIMED_RWLOCKS(wrlock)
KAPPA_UNLOCK(pthread_rwlock_t, pthread_rwlock_unlock)
KAPPA_LOCK(pthread_spinlock_t, pthread_spin_lock, pthread_spin_trylock)
KAPPA_UNLOCK(pthread_spinlock_t, pthread_spin_unlock)

}  // namespace kappa::recorder
