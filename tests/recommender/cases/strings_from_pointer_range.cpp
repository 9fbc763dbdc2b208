// Expected output: result: 20
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <string>
#include <vector>
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double total = 0;
  char *host = new char[8]();
  char *hosts[1] = {host};
  for (int step = 0; step < 4; step++) {
    if (rank == 0) {
      MPI_Recv(host, 8, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      usleep(20000);
      std::vector<std::string> names(hosts, hosts + 1);
      total += names[0].size();
      usleep(1000);
      host[0] = 0;
    } else {
      usleep(30000);
      snprintf(host, 8, "node%d", step);
      MPI_Send(host, 8, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 0) printf("result: %g\n", total);
  MPI_Finalize();
}
