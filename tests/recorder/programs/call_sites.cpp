// Calls whose callers are hard to see: inlined, in a tail call, in a library, on an odd stack.
#include <alloca.h>
#include <kappa.h>
#include <mpi.h>

#include <functional>

#include "work.h"

#ifdef LIBRARY
void in_library() {
  MPI_Barrier(MPI_COMM_SELF);  // @library
  work(1);
}
#else
void in_library();

namespace solver {
inline __attribute__((always_inline)) void inlined() {
  MPI_Barrier(MPI_COMM_SELF);  // @inlined
}
__attribute__((noinline)) int last_of_all() {
  return MPI_Barrier(MPI_COMM_SELF);  // @tail
}
__attribute__((noinline)) int passes_on() {
  return last_of_all();  // @passes-on
}
__attribute__((noinline)) void realigned(int size) {
  alignas(64) volatile char aligned[64] = {};
  static_cast<volatile char*>(alloca(size))[0] = aligned[0];
  MPI_Barrier(MPI_COMM_SELF);  // @realigned
  aligned[1] = 1;
}
void split(int rounds) {  // gcc inlines the test, and makes a function of the rest
  if (rounds < 2) return;
  for (int round = 0; round < rounds; ++round) MPI_Barrier(MPI_COMM_SELF);  // @split
}
__attribute__((noinline)) void smooth() { spin(100); }
}  // namespace solver

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  solver::inlined();    // @calls-inlined
  solver::passes_on();  // @calls-tail
  for (int size = 16; size < 4000; size *= 4) solver::realigned(size);
  solver::split(argc);
  solver::split(argc + 1);
  in_library();
  std::function<void()> through_header = [] { MPI_Barrier(MPI_COMM_SELF); };  // @lambda
  through_header();
  {
    KAPPA_REGION("smoothing");
    solver::smooth();  // @calls-smooth
  }
  int found = 0;
  for (int i = 0; i < 100000; ++i) MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
#endif
