// Built with -DNAME=..., so that the libraries differ in little but the name of one function.
#include <unistd.h>

static volatile int sink;
__attribute__((noipa)) static void NAME(void) { sink += usleep(1000) + __LINE__ + sizeof __func__; }
void run_plugin(void) {
  NAME();
  ++sink;
}
