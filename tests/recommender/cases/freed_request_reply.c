// Expected output: result 1
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
enum { N = 100000 };
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  static double data[N];
  int reply = 1;
  if (rank == 0) {
    MPI_Request request;
    for (int i = 0; i < N; i++) data[i] = 1;
    MPI_Isend(data, N, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(&reply, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < N; i++) data[i] = 2;
    usleep(40000);
  } else if (rank == 1) {
    static double received[N];
    int acknowledgement = 1;
    usleep(40000);
    MPI_Recv(received, N, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&acknowledgement, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    printf("result %g\n", received[N - 1]);
  }
  MPI_Finalize();
}
