/* Prints which MPI routines it finds, by weak reference and by dlsym. With an argument, it also asks
   the library of that name, which is built from this file. The recorder changes no answer. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

extern int MPI_Init(int*, char***) __attribute__((weak));
extern int MPI_Allreduce_c() __attribute__((weak));
static void* const volatile init_in_table = MPI_Init;

void print_routines(void) {
  printf("weak: %d %d %d\n", MPI_Init != NULL, MPI_Allreduce_c != NULL, init_in_table != NULL);
  const char* names[] = {"MPI_Init", "PMPI_Send", "MPI_Allreduce_c", "MPIX_Barrier_init"};
  for (int index = 0; index < 4; index++) {
    const int is_default = dlsym(RTLD_DEFAULT, names[index]) != NULL;
    const int has_error = dlerror() != NULL;
    printf("%s: %d %d %d %d\n", names[index], is_default, has_error,
           dlsym(RTLD_NEXT, names[index]) != NULL, dlsym(dlopen(NULL, RTLD_NOW), names[index]) != NULL);
  }
}

int main(int argc, char** argv) {
  print_routines();
  if (argc > 1) ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "print_routines"))();
}
