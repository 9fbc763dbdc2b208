// Each block_in_* function blocks for 100 ms after compute() has run.
// Expected: that time is the function's own, and never that of compute().
#define _GNU_SOURCE
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) static void
static volatile long sink;
static const struct timespec delay = {0, 100000000};

FUNCTION compute(void) {
  for (const clock_t end = clock() + 10000; clock() < end;)
    for (int index = 0; index < 999999; ++index) ++sink;
}

FUNCTION block_in_system(void) { sink += system("sleep 0.1"); }
FUNCTION block_in_waitpid(void) {
  if (fork() == 0) _exit(nanosleep(&delay, NULL));
  sink += waitpid(-1, NULL, 0);
}
static FILE *child_output;
FUNCTION block_in_fgets(void) { sink += fgets((char[16]){0}, 16, child_output) != NULL; }
FUNCTION block_in_fscanf(void) { sink += fscanf(child_output, "%d", &(int){0}); }
FUNCTION block_in_poll(void) { sink += poll(&(struct pollfd){fileno(child_output), POLLIN}, 1, -1); }
FUNCTION block_in_read(void) { sink += read(fileno(child_output), (char[16]){0}, 16); }
FUNCTION block_in_futex(void) { sink += syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0, &delay); }

static sigjmp_buf after_alarm;
static void leave_by_jump(int number) { siglongjmp(after_alarm, number); }
FUNCTION block_in_semaphore_until_jump(void) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  signal(SIGALRM, leave_by_jump);
  ualarm(100000, 0);
  sink += sem_wait(&semaphore);
}

// The recorder cannot see this call. Expected: its time is that of "(blocked)".
FUNCTION issue_system_call(void) {
  long result = SYS_nanosleep;
  __asm__ volatile("syscall" : "+a"(result) : "D"(&delay), "S"(0) : "rcx", "r11", "memory");
}

int main(void) {
  compute(), block_in_system();
  compute(), block_in_waitpid();
  compute(), block_in_futex();
  void (*const readers[])(void) = {block_in_fgets, block_in_fscanf, block_in_poll, block_in_read};
  for (int index = 0; index < 4; ++index) {
    compute();
    child_output = popen("sleep 0.1; echo 1", "r");
    readers[index]();
    pclose(child_output);
  }
  if (sigsetjmp(after_alarm, 1) == 0) block_in_semaphore_until_jump();
  usleep(1);
  compute(), issue_system_call();
  compute(), usleep(1);
}
