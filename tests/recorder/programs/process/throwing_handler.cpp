// Expected: all ten barriers are recorded after the exceptions, and the run is complete.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <stdexcept>

static void throw_error(MPI_Comm*, int*, ...) { throw std::runtime_error("MPI error"); }

int main(int argc, char** argv) {
  int value = 0;
  MPI_Errhandler handler;
  MPI_Init(&argc, &argv);
  MPI_Comm_create_errhandler(throw_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  for (int index = 0; index < 3 * argc; ++index) {
    try {
      MPI_Send(&value, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (const std::exception&) {
    }
  }
  try {
    MPI_Iprobe(99, 0, MPI_COMM_WORLD, &value, MPI_STATUS_IGNORE);
  } catch (const std::exception&) {
  }
  for (int index = 0; index < 10; ++index) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
