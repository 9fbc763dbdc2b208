// Expected: the same output with and without the recorder.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int is_done;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

// Fills the recorder's buffer several times.
static void *generate_events(void *unused) {
  for (int index = 0; index < 400000; ++index) pthread_cond_signal(&condition);
  is_done = 1;
  return unused;
}

int main(void) {
  struct stat tasks;
  stat("/proc/self/task", &tasks);
  printf("%d threads\n", (int)tasks.st_nlink - 2);
  printf("unshare: %d\n", unshare(CLONE_THREAD));  // fails in a multithreaded process
  printf("no children: %d\n", waitpid(-1, NULL, __WALL | WNOHANG) < 0 && errno == ECHILD);

  dlopen("/no/such/library.so", RTLD_NOW);
  access("/", F_OK);
  printf("dlerror kept: %d\n", dlerror() != NULL);

  // A child that no pthread_atfork() handler runs in must leave the record alone.
  if (syscall(SYS_fork) == 0) _exit(generate_events(NULL) != NULL);
  wait(NULL);

  setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
  int last_descriptor = -1, open_count = 0;
  for (int descriptor; (descriptor = dup(0)) >= 0; ++open_count) last_descriptor = descriptor;
  printf("%d descriptors opened\n", open_count);
  generate_events(NULL);

  // The one free descriptor stays free while another thread stores its events.
  is_done = 0;
  close(last_descriptor);
  pthread_t thread;
  pthread_create(&thread, NULL, generate_events, NULL);
  int failure_count = 0;
  while (!is_done) {
    if (dup(0) == last_descriptor) {
      close(last_descriptor);
    } else {
      ++failure_count;
    }
  }
  pthread_join(thread, NULL);
  printf("%d failures\n", failure_count);
}
