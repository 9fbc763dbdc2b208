#pragma once
#include <time.h>

/* Uses `milliseconds` of the calling thread's processor time, however loaded the machine is. */
__attribute__((noinline, unused)) static void compute(long milliseconds) {
  struct timespec begin, now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &begin);
  do {
    for (int index = 0; index < 20000; ++index) __asm__ volatile("");
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  } while ((now.tv_sec - begin.tv_sec) * 1000000000 + now.tv_nsec - begin.tv_nsec < milliseconds * 1000000);
}
