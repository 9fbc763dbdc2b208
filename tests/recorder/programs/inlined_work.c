// gcc's calls for these directives have no line, and seem to lie in the code inlined before them.
#include <omp.h>
#include <time.h>

static void work(long ms) {
  struct timespec time = {0, ms * 1000000};
  nanosleep(&time, nullptr);
}

static inline void sweep() {
#pragma omp for  // @orphan
  for (int i = 0; i < 2; i++) work(1 + 20 * i);
}

static inline void in_turn() {
#pragma omp critical  // @critical
  work(40);
#pragma omp sections  // @sections
  {
#pragma omp section
    work(1);
  }
}

[[gnu::noinline]] static void apart() {
#pragma omp for  // @apart
  for (int i = 0; i < 2; i++) work(1 + 120 * i);
}

int main() {
  for (int step = 0; step < 5; step++) {
#pragma omp parallel num_threads(2)
    {
#pragma omp scope  // @scope
      work(omp_get_thread_num() == 0 ? 31 : 1);
#pragma omp loop bind(parallel)  // @loop
      for (int i = 0; i < 2; i++) work(1 + 80 * i);
      sweep();
      in_turn();
      apart();
#pragma omp single  // @single
      work(50);
      work(1);
    }
  }
}
