/* Usage: timed_waits MODE
   Expected: the main thread waits in the call MODE while the worker computes for 100 ms. With
   "errors", the program prints the results of timed locks that time out or are invalid. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>

#include "compute.h"

#define RUN_IF_SELECTED(function, ...) if (strcmp(mode, #function) == 0) function(__VA_ARGS__)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static mtx_t c11_mutex, condition_mutex;
static cnd_t condition;
static atomic_int is_acquired;

static int run_worker(void *unused) {
  pthread_mutex_lock(&mutex);
  pthread_rwlock_wrlock(&rwlock);
  mtx_lock(&c11_mutex);
  is_acquired = 1;
  compute(100);
  mtx_unlock(&c11_mutex);
  pthread_rwlock_unlock(&rwlock);
  pthread_mutex_unlock(&mutex);
  mtx_lock(&condition_mutex);
  cnd_broadcast(&condition);
  mtx_unlock(&condition_mutex);
  return 7;
}

int main(int argc, char **argv) {
  const char *mode = argv[1];
  const struct timespec deadline = {time(NULL) + 600}, past = {1}, invalid = {0, -1};
  mtx_init(&c11_mutex, mtx_timed);
  mtx_init(&condition_mutex, mtx_plain);
  cnd_init(&condition);
  if (strcmp(mode, "errors") == 0) {
    printf("%d\n", pthread_rwlock_timedrdlock(&rwlock, &invalid));
    printf("%d\n", pthread_mutex_clocklock(&mutex, CLOCK_THREAD_CPUTIME_ID, &deadline));
    printf("%d\n", mtx_timedlock(&c11_mutex, &past));
    printf("%d\n", mtx_timedlock(&c11_mutex, &past));
    return 0;
  }
  const int uses_condition = strncmp(mode, "cnd_", 4) == 0;
  if (uses_condition) mtx_lock(&condition_mutex);
  thrd_t worker;
  thrd_create(&worker, run_worker, NULL);
  while (!is_acquired) thrd_yield();
  RUN_IF_SELECTED(pthread_mutex_timedlock, &mutex, &deadline);
  RUN_IF_SELECTED(pthread_mutex_clocklock, &mutex, CLOCK_REALTIME, &deadline);
  RUN_IF_SELECTED(pthread_rwlock_timedrdlock, &rwlock, &deadline);
  RUN_IF_SELECTED(pthread_rwlock_clockwrlock, &rwlock, CLOCK_REALTIME, &deadline);
  RUN_IF_SELECTED(mtx_lock, &c11_mutex);
  RUN_IF_SELECTED(mtx_timedlock, &c11_mutex, &deadline);
  RUN_IF_SELECTED(cnd_wait, &condition, &condition_mutex);
  RUN_IF_SELECTED(cnd_timedwait, &condition, &condition_mutex, &deadline);
  if (uses_condition) mtx_unlock(&condition_mutex);
  if (strcmp(mode, "pthread_timedjoin_np") == 0) return pthread_timedjoin_np(worker, NULL, &deadline);
  int result = 0;
  thrd_join(worker, &result);
  return result != 7;
}
