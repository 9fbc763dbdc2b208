/* POSIX threads and files, and what a program can notice of the process that it is. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *queues(void *unused) {
  pthread_mutex_lock(&mutex); /* @lock */
  pthread_mutex_unlock(&mutex);
  work(100);
  return unused;
}

static void *never_ends(void *unused) {
  for (;;) work(1000);
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_mutex_lock(&mutex);
  pthread_create(&thread, NULL, queues, NULL);
  work(150);
  pthread_mutex_unlock(&mutex);
  pthread_join(thread, NULL); /* @join */
  pthread_create(&thread, NULL, never_ends, NULL);
  pthread_cancel(thread);
  pthread_join(thread, NULL);

  int file = open("data", O_CREAT | O_WRONLY, 0600);
  errno = 1234;
  for (int i = 0; i < 5; i++) printf("%zd ", write(file, "twelve bytes", 12)); /* @write */
  printf("errno %d\n", errno);
  fflush(stdout);
  if (fork() == 0) _exit(write(file, "child", 5));
  int status = 0, cut_short = 0;
  wait(&status);
  for (int i = 0; i < 40; i++) {
    spin(1.5);
    cut_short += poll(NULL, 0, 1) != 0 || usleep(500) != 0;
  }
  printf("child %d, %d cut short\n", WEXITSTATUS(status), cut_short);
  return 7;
}
