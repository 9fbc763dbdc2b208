/* Loads the Open MPI library argv[1] and calls it through its handle, as Python's ctypes and Julia do.
   Rank 1 waits 100 ms at the second barrier. With a second argument, it uses libc's own dlsym,
   which the recorder cannot intercept. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

#include "work.h"

int main(int argc, char** argv) {
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  void* (*find)(void*, const char*) = dlsym;
  if (argc > 2) find = dlsym(dlopen("libc.so.6", RTLD_NOW), "dlsym");
  void* world = find(library, "ompi_mpi_comm_world");
  int (*barrier)(void*) = find(library, "MPI_Barrier");
  int rank;
  ((int (*)(void*, void*))find(library, "MPI_Init"))(NULL, NULL);
  ((int (*)(void*, int*))find(library, "MPI_Comm_rank"))(world, &rank);
  barrier(world);
  if (rank == 0) work(100);
  barrier(world);
  return ((int (*)(void))find(library, "MPI_Finalize"))();
}
