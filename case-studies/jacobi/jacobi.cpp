// The steady oxygen and methane in a cross-section of a lake, by Jacobi iteration. Algae make
// oxygen in the sunlit upper half, microbes make methane in the dark lower half, both gases diffuse
// and decay, and oxygen speeds the decay of methane. Ranks own bands of rows.
//
// usage: jacobi [COLUMNS [ROWS]]
#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr int steps = 800;
constexpr double decay = 0.08;

struct Band {
  int columns, all_rows;
  int first_row, rows;
  int up, down;  // the neighbouring ranks

  double depth(int row) const { return (first_row + row + 0.5) / all_rows; }
};

struct Field {
  explicit Field(const Band& band)
      : now(band.rows * band.columns), next(now.size()), above(band.columns), below(band.columns) {}

  std::vector<double> now, next;
  std::vector<double> above, below;  // the neighbours' nearest rows
};

// Nothing flows through the shores, the surface or the bed.
double neighbour_sum(const Band& band, const Field& field, int row, int column) {
  const int cell = row * band.columns + column;
  const double here = field.now[cell];
  const double top = band.up == MPI_PROC_NULL ? here : field.above[column];
  const double bottom = band.down == MPI_PROC_NULL ? here : field.below[column];
  return (column > 0 ? field.now[cell - 1] : here) +
         (column + 1 < band.columns ? field.now[cell + 1] : here) +
         (row > 0 ? field.now[cell - band.columns] : top) +
         (row + 1 < band.rows ? field.now[cell + band.columns] : bottom);
}

double photosynthesis(double depth, double oxygen) {
  if (depth > 0.5) return 0;
  return 0.1 * std::tanh(3 * std::exp(-6 * depth)) / (1 + std::pow(oxygen, 1.5));
}

double methanogenesis(double depth, double methane) {
  if (depth < 0.5) return 0;
  return 0.1 * std::pow(2.3, -depth) * (1 - std::tanh(0.5 * methane));
}

// Both return how much more gas the band makes than it destroys.
double relax_oxygen(const Band& band, Field& oxygen) {
  double surplus = 0;
  for (int row = 0; row < band.rows; ++row) {
    for (int column = 0; column < band.columns; ++column) {
      const int cell = row * band.columns + column;
      const double algae = 0.5 + 0.5 * column / band.columns;
      const double made = algae * photosynthesis(band.depth(row), oxygen.now[cell]);
      oxygen.next[cell] = (neighbour_sum(band, oxygen, row, column) + made) / (4 + decay);
      surplus += made - decay * oxygen.now[cell];
    }
  }
  oxygen.now.swap(oxygen.next);
  return surplus;
}

double relax_methane(const Band& band, Field& methane, const std::vector<double>& oxygen) {
  double surplus = 0;
  for (int row = 0; row < band.rows; ++row) {
    for (int column = 0; column < band.columns; ++column) {
      const int cell = row * band.columns + column;
      const double made = methanogenesis(band.depth(row), methane.now[cell]);
      const double rate = decay * (1 + oxygen[cell]);
      methane.next[cell] = (neighbour_sum(band, methane, row, column) + made) / (4 + rate);
      surplus += made - rate * methane.now[cell];
    }
  }
  methane.now.swap(methane.next);
  return surplus;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const MPI_Comm world = MPI_COMM_WORLD;
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);

  Band band{};
  band.columns = argc > 1 ? std::atoi(argv[1]) : 128;
  band.all_rows = argc > 2 ? std::atoi(argv[2]) : 96;
  band.first_row = band.all_rows * rank / size;
  band.rows = band.all_rows * (rank + 1) / size - band.first_row;
  band.up = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  band.down = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
  const int n = band.columns;
  const int last_row = (band.rows - 1) * n;

  Field oxygen{band};
  Field methane{band};
  double oxygen_surplus = 0;
  double methane_surplus = 0;
  const double start = MPI_Wtime();
  for (int step = 0; step < steps; ++step) {
    oxygen_surplus = relax_oxygen(band, oxygen);
    MPI_Request oxygen_halo[4];
    MPI_Irecv(oxygen.above.data(), n, MPI_DOUBLE, band.up, 0, world, &oxygen_halo[0]);
    MPI_Irecv(oxygen.below.data(), n, MPI_DOUBLE, band.down, 0, world, &oxygen_halo[1]);
    MPI_Isend(&oxygen.now[0], n, MPI_DOUBLE, band.up, 0, world, &oxygen_halo[2]);
    MPI_Isend(&oxygen.now[last_row], n, MPI_DOUBLE, band.down, 0, world, &oxygen_halo[3]);
    MPI_Waitall(4, oxygen_halo, MPI_STATUSES_IGNORE);

    methane_surplus = relax_methane(band, methane, oxygen.now);
    MPI_Request methane_halo[4];
    MPI_Irecv(methane.above.data(), n, MPI_DOUBLE, band.up, 1, world, &methane_halo[0]);
    MPI_Irecv(methane.below.data(), n, MPI_DOUBLE, band.down, 1, world, &methane_halo[1]);
    MPI_Isend(&methane.now[0], n, MPI_DOUBLE, band.up, 1, world, &methane_halo[2]);
    MPI_Isend(&methane.now[last_row], n, MPI_DOUBLE, band.down, 1, world, &methane_halo[3]);
    MPI_Waitall(4, methane_halo, MPI_STATUSES_IGNORE);
  }
  const double seconds = MPI_Wtime() - start;

  // In a steady state the lake destroys as much of each gas as it makes.
  double sums[3] = {oxygen_surplus, methane_surplus, 0};
  for (const double amount : methane.now) sums[2] += amount;
  MPI_Allreduce(MPI_IN_PLACE, sums, 3, MPI_DOUBLE, MPI_SUM, world);
  const double surplus = (std::abs(sums[0]) + std::abs(sums[1])) / (decay * sums[2]);
  const bool passed = surplus < 1e-6;
  if (rank == 0) {
    std::printf("result: methane %.12e\n", sums[2]);
    std::printf("check: %s, the gases balance to %.1e\n", passed ? "passed" : "FAILED", surplus);
    std::printf("seconds: %.6f\n", seconds);
  }
  MPI_Finalize();
  return passed ? 0 : 1;
}
