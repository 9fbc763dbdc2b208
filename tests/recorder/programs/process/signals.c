// Expected: the same output with and without the recorder.
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static volatile sig_atomic_t signal_count, is_on_alternate_stack;
static volatile long sink;
static char alternate_stack[8192];

#define SPIN(milliseconds)                                                     \
  for (const clock_t end = clock() + (milliseconds) * 1000; clock() < end;) \
    for (int index = 0; index < 2000000; ++index) ++sink

static void count_signal(int number) {
  ++signal_count;
  sysv_signal(number, count_signal);
}

__attribute__((noipa)) static void spin_with_handlers(void) {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL) {
      printf("signal %d is not at its default\n", number);
    }
    sysv_signal(number, count_signal);
  }
  SPIN(40);
  printf("%d signals received\n", signal_count);
}

__attribute__((noipa)) static void spin_with_signals_blocked(void) {
  sigset_t all, previous, pending;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &previous);
  SPIN(40);
  sigpending(&pending);
  const struct timespec no_timeout = {0};
  printf("none pending: %d, accepted: %d\n", sigisemptyset(&pending), sigtimedwait(&all, NULL, &no_timeout));
  sigemptyset(&all);
  printf("ppoll: %d\n", ppoll(NULL, 0, &no_timeout, &all));
  sigprocmask(SIG_SETMASK, &previous, NULL);
}

__attribute__((noipa)) static void spin_after_raw_reset(void) {
  const unsigned long default_action[4] = {0};
  for (int number = 1; number < NSIG; ++number) syscall(SYS_rt_sigaction, number, default_action, NULL, 8);
  errno = 1234;
  SPIN(40);
  printf("errno %d\n", errno);
}

static void spin_in_handler(int number) {
  const char *frame = __builtin_frame_address(0);
  is_on_alternate_stack = frame > alternate_stack && frame < alternate_stack + sizeof alternate_stack;
  SPIN(20);
  (void)number;
}

static void use_large_frame(int number) {
  volatile char frame[1 << 20];
  for (size_t index = 0; index < sizeof frame; index += 64) frame[index] = (char)number;
}

__attribute__((noipa)) static void spin_with_alternate_stack(void) {
  stack_t stack;
  sigaltstack(NULL, &stack);
  printf("alternate stack: %p, %zu, flags %d\n", stack.ss_sp, stack.ss_size, stack.ss_flags);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = use_large_frame, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
  sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack}, NULL);
  struct sigaction action = {.sa_handler = spin_in_handler, .sa_flags = SA_ONSTACK};
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
  SPIN(40);
  sigaction(SIGUSR1, NULL, &action);
  printf("on it: %d, mask %lx\n", is_on_alternate_stack, action.sa_mask.__val[0]);
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

static void spin_in_small_context(void) {
  volatile char frame[6144];
  frame[0] = 1;
  SPIN(40);
  sink += frame[0];
}

static void run_small_context(void) {
  enum { DATA_SIZE = 65536, STACK_SIZE = 8192 };
  static char memory[DATA_SIZE + STACK_SIZE];
  static ucontext_t caller, context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = memory + DATA_SIZE, .ss_size = STACK_SIZE};
  context.uc_link = &caller;
  makecontext(&context, spin_in_small_context, 0);
  swapcontext(&caller, &context);
  int changed_count = 0;
  for (int index = 0; index < DATA_SIZE; ++index) changed_count += memory[index] != 0;
  printf("%d bytes below the stack changed\n", changed_count);
}

static void print_cleanup(void *text) { puts(text); }

static void *wait_for_cancellation(void *is_asynchronous) {
  pthread_cleanup_push(print_cleanup, "cleaned up");
  if (is_asynchronous != NULL) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;) ++sink;
  }
  for (;;) pause();
  pthread_cleanup_pop(0);
  return NULL;
}

__attribute__((noipa)) static void spin_after_cancellation(void) {
  for (long round = 0; round < 4; ++round) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_cancellation, (void *)(round % 2));
    usleep(10000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("cancelled: %d\n", result == PTHREAD_CANCELED);
  }
  SPIN(40);
}

int main(void) {
  spin_with_handlers();
  spin_with_signals_blocked();
  spin_after_raw_reset();
  spin_with_alternate_stack();
  run_small_context();
  spin_after_cancellation();
}
