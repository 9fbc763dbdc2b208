/* Expected: the report says that the work of each function here was not observed. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compute.h"

#if defined _OPENMP
void run_work(void) {
#pragma omp parallel num_threads(2)
  compute(200);
}
#elif defined POOL
static pthread_barrier_t barrier;
static pthread_t worker;
static void *run_worker(void *argument) {
  pthread_barrier_wait(&barrier);
  compute(200);
  return argument;
}
__attribute__((constructor)) static void start_pool(void) {
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&worker, NULL, run_worker, NULL);
}
void run_work(void) {
  pthread_barrier_wait(&barrier);
  pthread_join(worker, NULL);
}
#else
void run_work(void) {
  if (fork() == 0) compute(CHILD_MILLISECONDS), _exit(0);
  wait(NULL);
}
#endif
