// Appends a line to the file `received` for each SIGUSR1 and SIGRTMIN, until SIGUSR2.
// Expected: one line for each signal that was sent.
#include <signal.h>
#include <stdio.h>

int main(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigaddset(&signals, SIGUSR2);
  sigaddset(&signals, SIGRTMIN);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  FILE *received = fopen("received", "w");
  for (int number; sigwait(&signals, &number) == 0 && number != SIGUSR2; fflush(received)) {
    fprintf(received, "%s\n", number == SIGUSR1 ? "USR1" : "RTMIN");
  }
}
