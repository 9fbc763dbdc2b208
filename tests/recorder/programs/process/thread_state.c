/* Expected: dlerror()'s message and the floating-point flags survive the first recorded calls. */
#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *return_argument(void *argument) { return argument; }

int main(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  feclearexcept(FE_ALL_EXCEPT);
  dlopen("first_missing.so", RTLD_NOW);
  const char *message = dlerror();
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
  puts(message);

  dlopen("second_missing.so", RTLD_NOW);
#pragma omp parallel num_threads(2)
  usleep(1000);
  pthread_t thread;
  pthread_create(&thread, NULL, return_argument, NULL);
  pthread_join(thread, NULL);
  message = dlerror();
  puts(message != NULL ? message : "no message");
  printf("flags %d\n", fetestexcept(FE_ALL_EXCEPT));
}
