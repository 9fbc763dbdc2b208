// Expected output: sum 10
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
enum { N = 100000 };
static double out[N], in[N];
static void fill_output(int step) { for (int i = 0; i < N; i++) out[i] = step; usleep(30000); }
static void simulate_work(int ms) { usleep(1000 * ms); }
int main(int argc, char **argv) {
  int rank, reply = 0;
  double sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 1; step <= 5; step++) {
    if (rank == 0) {
      MPI_Request request;
      MPI_Isend(out, N, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request);
      MPI_Request_free(&request); /* the reply shows that the send is over */
      MPI_Recv(&reply, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      fill_output(step);
    } else {
      simulate_work(30 + (in[0] < 0));
      MPI_Recv(in, N, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      sum += in[N - 1];
      reply = (int)sum;
      MPI_Send(&reply, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 1) printf("sum %g\n", sum);
  MPI_Finalize();
}
