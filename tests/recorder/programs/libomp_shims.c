/* The entry points that Clang 22 calls and libomp 14 lacks. */
void __kmpc_omp_wait_deps(void *location, int thread, int count, void *list, int noalias_count,
                          void *noalias_list);

void __kmpc_dispatch_deinit(void *location, int thread) {}

void __kmpc_omp_taskwait_deps_51(void *location, int thread, int count, void *list,
                                 int noalias_count, void *noalias_list, int has_nowait) {
  __kmpc_omp_wait_deps(location, thread, count, list, noalias_count, noalias_list);
}
