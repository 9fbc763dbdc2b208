// Usage: team [exit | abort | abort-early | exec | hold | load LIBRARY | _exit STATUS |
//              quick_exit STATUS | child SIGNAL | kill-child]
// Runs one parallel region, and then ends as the argument says. `hold` creates the file "started",
// and runs until there is a file "stop". `abort-early` aborts before the region, and `exec` runs
// the program again in the same process. `child` forks a process that raises SIGNAL, and
// `kill-child` forks an idle one and kills it.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  const char *action = argc > 1 ? argv[1] : "";
  if (strcmp(action, "abort-early") == 0) abort();
#pragma omp parallel num_threads(2)
  usleep(20000);
  if (strcmp(action, "exit") == 0) exit(3);
  if (strcmp(action, "_exit") == 0) _exit(atoi(argv[2]));
  if (strcmp(action, "quick_exit") == 0) quick_exit(atoi(argv[2]));
  if (strcmp(action, "child") == 0) {
    if (fork() == 0) raise(atoi(argv[2]));
    wait(NULL);
  }
  if (strcmp(action, "kill-child") == 0) {
    const pid_t child = fork();
    if (child == 0) pause();
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
  }
  if (strcmp(action, "abort") == 0) abort();
  if (strcmp(action, "exec") == 0) return execl(argv[0], argv[0], NULL);
  if (strcmp(action, "load") == 0 && dlopen(argv[2], RTLD_NOW) == NULL) return 1;
  if (strcmp(action, "hold") == 0) {
    fclose(fopen("started", "w"));
    for (int attempt = 0; attempt < 6000 && access("stop", F_OK) != 0; attempt++) usleep(10000);
  }
  return 0;
}
