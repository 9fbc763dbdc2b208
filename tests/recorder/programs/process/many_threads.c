// Usage: many_threads COUNT. Each thread has the smallest stack, and uses much of it.
// Expected: the same output with and without the recorder, under a limit on the address space.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t barrier;
static int file;

__attribute__((noipa)) static void *use_stack(void *spins) {
  volatile char frame[8192];
  for (const clock_t end = clock() + 40000; spins != NULL && clock() < end;) {
    for (int index = 0; index < 8192; ++index) frame[index] = (char)index;
  }
  pthread_barrier_wait(&barrier);
  return (void *)write(file, (char *)frame, 1);
}

int main(int argc, char **argv) {
  const int count = atoi(argv[argc - 1]);
  pthread_t *threads = malloc(count * sizeof *threads);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 16384);
  pthread_barrier_init(&barrier, NULL, count);
  file = open("written", O_WRONLY | O_CREAT, 0644);
  for (int index = 0; index < count; ++index) {
    if (pthread_create(threads + index, &attributes, use_stack, index == 0 ? &file : NULL) != 0) return 1;
  }
  long byte_count = 0;
  for (int index = 0; index < count; ++index) {
    void *written;
    pthread_join(threads[index], &written);
    byte_count += (long)written;
  }
  printf("%ld bytes\n", byte_count);
}
