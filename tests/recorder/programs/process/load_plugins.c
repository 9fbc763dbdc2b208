// Loads, runs and unloads each library that is named, and prints whether all had one address.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void (*first)(void) = NULL;
  int is_address_shared = 1;
  for (int index = 1; index < argc; ++index) {
    void *library = dlopen(argv[index], RTLD_NOW);
    void (*run_plugin)(void) = (void (*)(void))dlsym(library, "run_plugin");
    if (index == 1) first = run_plugin;
    is_address_shared &= run_plugin == first;
    run_plugin();
    dlclose(library);
  }
  printf("one address: %d\n", is_address_shared);
}
