// Expected output: result: 8
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <future>
static double table[8];
static void fill_table() {
  usleep(20000);
  for (double& x : table) x = 1;
}
static void simulate_work() { usleep(30000); }
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    auto job = std::async(std::launch::async, fill_table);
    simulate_work();
    job.wait();
    MPI_Send(table, 8, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else {
    double in[8], sum = 0;
    MPI_Recv(in, 8, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 8; i++) sum += in[i];
    printf("result: %g\n", sum);
    usleep(30000);
  }
  MPI_Finalize();
}
