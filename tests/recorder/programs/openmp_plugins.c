/* With PLUGIN, a library that uses OpenMP. Without, a program that opens such libraries as Python
   opens extension modules; a name after '+' is opened with RTLD_GLOBAL. Each prints "2 4950". */
#include <stdio.h>

#ifdef PLUGIN
#include <omp.h>

static omp_lock_t other_lock, lock;

/* These two end in tail calls, so that the runtime's caller seems to be the program. */
void set_plugin_lock(void) { omp_set_lock(&lock); }
void unset_plugin_lock(void) { omp_unset_lock(&lock); }

static int count_threads(void) {
  int count = 0;
#pragma omp parallel num_threads(2)
  {
    omp_set_lock(&lock);
    count += omp_get_num_threads();
    omp_unset_lock(&lock);
  }
  return count / 2;
}

/* This runs under the loader's lock. */
__attribute__((constructor)) static void initialize_plugin(void) {
  omp_init_lock(&other_lock);
  omp_init_lock(&lock);
#ifndef __clang__
  count_threads();
#endif
}

void print_results(void) {
  static int sum;
  sum = 0;
#pragma omp for ordered schedule(dynamic) /* outside any region */
  for (int i = 0; i < 100; i++) {
#pragma omp ordered
    sum += i;
  }
  printf("%d %d\n", count_threads(), sum);
}
#else
#include <dlfcn.h>

static void call_function(void *plugin, const char *name) { ((void (*)(void))dlsym(plugin, name))(); }

int main(int argc, char **argv) {
  void *plugins[8];
  for (int i = 1; i < argc; i++) {
    const int is_global = argv[i][0] == '+';
    plugins[i] = dlopen(argv[i] + is_global, RTLD_NOW | (is_global ? RTLD_GLOBAL : 0));
  }
  for (int i = 1; i < argc; i++) {
    call_function(plugins[i], "print_results");
    for (int other = 1; other < argc; other++) {
      call_function(plugins[other], "set_plugin_lock");
      call_function(plugins[other], "unset_plugin_lock");
    }
  }
}
#endif
