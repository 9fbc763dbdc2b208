// One-group neutron transport in a box, by discrete ordinates and diamond differences, in the
// manner of Sweep3D. Ranks own columns of the grid, and threads share the angles of an octant.
//
// usage: sweep [CELLS_PER_SIDE [ITERATIONS]]
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ANGLES = 6, PLANES = 64, TAG_X = 1, TAG_Y = 2 };

// The number of z planes that a rank sweeps before it passes their faces on.
static const int block_planes = 64;

// The S6 level-symmetric directions of one octant. The weights of all eight add up to 1.
static const double mu[ANGLES] = {0.2666355, 0.2666355, 0.9261808, 0.2666355, 0.6815076, 0.6815076};
static const double eta[ANGLES] = {0.2666355, 0.9261808, 0.2666355,
                                   0.6815076, 0.2666355, 0.6815076};
static const double xi[ANGLES] = {0.9261808, 0.2666355, 0.2666355, 0.6815076, 0.6815076, 0.2666355};
static const double weight[ANGLES] = {0.1761263 / 8, 0.1761263 / 8, 0.1761263 / 8,
                                      0.1572071 / 8, 0.1572071 / 8, 0.1572071 / 8};

// Cross sections, in units of the cell size.
static const double sigma_total = 0.4;
static const double sigma_scatter = 0.2;

typedef struct {
  MPI_Comm grid;
  int nx, ny, cells;
  double *source, *flux;
  double* angular_flux;              // [angle][z][y][x], summed over the octants
  double *face_x, *face_y, *face_z;  // [z][angle][y], [z][angle][x] and [angle][y][x]
} Domain;

static void sweep_block(Domain* d, int first, int planes, int dx, int dy, int dz) {
  const int nx = d->nx, ny = d->ny;
#pragma omp parallel for
  for (int a = 0; a < ANGLES; a++) {
    const double cx = 2 * mu[a], cy = 2 * eta[a], cz = 2 * xi[a];
    for (int plane = 0; plane < planes; plane++) {
      const int k = dz > 0 ? first + plane : PLANES - 1 - first - plane;
      for (int row = 0; row < ny; row++) {
        const int j = dy > 0 ? row : ny - 1 - row;
        double* in_x = &d->face_x[(plane * ANGLES + a) * ny + j];
        double* in_y = &d->face_y[(plane * ANGLES + a) * nx];
        double* in_z = &d->face_z[(a * ny + j) * nx];
        for (int column = 0; column < nx; column++) {
          const int i = dx > 0 ? column : nx - 1 - column;
          const int cell = (k * ny + j) * nx + i;
          const double psi = (d->source[cell] + cx * *in_x + cy * in_y[i] + cz * in_z[i]) /
                             (sigma_total + cx + cy + cz);
          *in_x = 2 * psi - *in_x;
          in_y[i] = 2 * psi - in_y[i];
          in_z[i] = 2 * psi - in_z[i];
          d->angular_flux[a * d->cells + cell] += psi;
        }
      }
    }
  }
}

static double outflow(const double* face, int planes, int width, const double* cosine) {
  double sum = 0;
  for (int line = 0; line < planes * ANGLES; line++) {
    const int a = line % ANGLES;
    for (int i = 0; i < width; i++) sum += weight[a] * cosine[a] * face[line * width + i];
  }
  return sum;
}

// Returns the particles that leave the box through this rank's cells.
static double sweep_octant(Domain* d, int dx, int dy, int dz) {
  int from_x, to_x, from_y, to_y;
  MPI_Cart_shift(d->grid, 1, dx, &from_x, &to_x);
  MPI_Cart_shift(d->grid, 0, dy, &from_y, &to_y);
  memset(d->face_z, 0, sizeof(double) * ANGLES * d->nx * d->ny);
  double leakage = 0;
  for (int first = 0; first < PLANES; first += block_planes) {
    const int planes = first + block_planes < PLANES ? block_planes : PLANES - first;
    const int count_x = planes * ANGLES * d->ny, count_y = planes * ANGLES * d->nx;
    if (from_x == MPI_PROC_NULL) {
      memset(d->face_x, 0, sizeof(double) * count_x);
    } else {
      MPI_Recv(d->face_x, count_x, MPI_DOUBLE, from_x, TAG_X, d->grid, MPI_STATUS_IGNORE);
    }
    if (from_y == MPI_PROC_NULL) {
      memset(d->face_y, 0, sizeof(double) * count_y);
    } else {
      MPI_Recv(d->face_y, count_y, MPI_DOUBLE, from_y, TAG_Y, d->grid, MPI_STATUS_IGNORE);
    }
    sweep_block(d, first, planes, dx, dy, dz);
    if (to_x == MPI_PROC_NULL) {
      leakage += outflow(d->face_x, planes, d->ny, mu);
    } else {
      MPI_Send(d->face_x, count_x, MPI_DOUBLE, to_x, TAG_X, d->grid);
    }
    if (to_y == MPI_PROC_NULL) {
      leakage += outflow(d->face_y, planes, d->nx, eta);
    } else {
      MPI_Send(d->face_y, count_y, MPI_DOUBLE, to_y, TAG_Y, d->grid);
    }
  }
  return leakage + outflow(d->face_z, 1, d->nx * d->ny, xi);
}

enum { EMITTED, COLLIDED, LEAKED, TALLIES };

static void iterate(Domain* d, double tally[TALLIES]) {
  tally[EMITTED] = tally[COLLIDED] = tally[LEAKED] = 0;
  for (int cell = 0; cell < d->cells; cell++) {
    d->source[cell] = 1 + sigma_scatter * d->flux[cell];
    tally[EMITTED] += d->source[cell];
  }
  memset(d->angular_flux, 0, sizeof(double) * ANGLES * d->cells);
  for (int octant = 0; octant < 8; octant++) {
    tally[LEAKED] += sweep_octant(d, octant & 4 ? 1 : -1, octant & 2 ? 1 : -1, octant & 1 ? 1 : -1);
  }
  for (int cell = 0; cell < d->cells; cell++) {
    d->flux[cell] = 0;
    for (int a = 0; a < ANGLES; a++)
      d->flux[cell] += weight[a] * d->angular_flux[a * d->cells + cell];
    tally[COLLIDED] += sigma_total * d->flux[cell];
  }
  MPI_Allreduce(MPI_IN_PLACE, tally, TALLIES, MPI_DOUBLE, MPI_SUM, d->grid);
}

static int share(int cells, int part, int parts) {
  return cells * (part + 1) / parts - cells * part / parts;
}

int main(int argc, char** argv) {
  int threading, rank, size;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int side = argc > 1 ? atoi(argv[1]) : 40;
  const int iterations = argc > 2 ? atoi(argv[2]) : 12;

  Domain d;
  int dims[2] = {0, 0}, periodic[2] = {0, 0}, at[2];
  MPI_Dims_create(size, 2, dims);
  MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periodic, 0, &d.grid);
  MPI_Cart_coords(d.grid, rank, 2, at);
  d.ny = share(side, at[0], dims[0]);
  d.nx = share(side, at[1], dims[1]);
  d.cells = d.nx * d.ny * PLANES;
  d.source = calloc(d.cells, sizeof(double));
  d.flux = calloc(d.cells, sizeof(double));
  d.angular_flux = calloc(d.cells, sizeof(double[ANGLES]));
  d.face_x = calloc(d.ny, sizeof(double[PLANES][ANGLES]));
  d.face_y = calloc(d.nx, sizeof(double[PLANES][ANGLES]));
  d.face_z = calloc(d.cells / PLANES, sizeof(double[ANGLES]));

  double tally[TALLIES] = {0};
  const double start = MPI_Wtime();
  for (int iteration = 0; iteration < iterations; iteration++) iterate(&d, tally);
  const double seconds = MPI_Wtime() - start;

  // Every particle collides or leaves. The weights have seven digits.
  const double imbalance = fabs(1 - (tally[COLLIDED] + tally[LEAKED]) / tally[EMITTED]);
  const int passed = imbalance < 1e-6;
  if (rank == 0) {
    printf("result: leakage %.8e\n", tally[LEAKED]);
    printf("check: %s, particles balance to %.1e\n", passed ? "passed" : "FAILED", imbalance);
    printf("seconds: %.6f\n", seconds);
  }
  free(d.source);
  free(d.flux);
  free(d.angular_flux);
  free(d.face_x);
  free(d.face_y);
  free(d.face_z);
  MPI_Finalize();
  return !passed;
}
