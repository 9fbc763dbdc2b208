/* A toy climate model on two ranks: an ocean and the air above it. In each step the ocean hands
 * its surface to the air, and both then agree on how much has changed. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { OCEAN, AIR };
enum { WIDTH = 256, DEPTH = 256, SWEEPS = 60, STEPS = 100 };

static double deep[DEPTH][WIDTH];
static double surface[WIDTH];

double relax(double field[DEPTH][WIDTH]) {
  double change = 0;
  for (int sweep = 0; sweep < SWEEPS; sweep++)
    for (int y = 1; y < DEPTH - 1; y++)
      for (int x = 1; x < WIDTH - 1; x++) {
        double mean = (field[y - 1][x] + field[y + 1][x] + field[y][x - 1] + field[y][x + 1]) / 4;
        change += fabs(mean - field[y][x]);
        field[y][x] = mean;
      }
  return change;
}

double step_ocean(int step) {
  for (int x = 0; x < WIDTH; x++) deep[0][x] = 15 + 10 * sin(0.1 * step + 0.02 * x);
  for (int x = 0; x < WIDTH; x++) surface[x] = deep[1][x];
  double change = relax(deep);
  MPI_Send(surface, WIDTH, MPI_DOUBLE, AIR, 0, MPI_COMM_WORLD);
  return change;
}

double step_air(void) {
  static double air[DEPTH][WIDTH];
  MPI_Recv(air[0], WIDTH, MPI_DOUBLE, OCEAN, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return relax(air);
}

int main(int argc, char **argv) {
  int rank;
  double total = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < STEPS; step++) {
    double change = rank == OCEAN ? step_ocean(step) : step_air();
    MPI_Allreduce(&change, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == OCEAN) printf("change in the last step: %.6f\n", total);
  MPI_Finalize();
  return 0;
}
