// Expected output: name 'alpha'
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
static void simulate_work(int ms) { usleep(1000 * ms); }
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char line[16];
  for (int step = 0; step < 5; step++) {
    if (rank == 0) {
      strcpy(line, "set alpha 3");
      strtok(line, " ");
      simulate_work(30);
      strtok(NULL, " "); /* writes a 0 into line */
      MPI_Send(line, 16, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(line, 16, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      simulate_work(30 + (line[0] == 0));
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 1) printf("name '%s'\n", line + 4);
  MPI_Finalize();
}
