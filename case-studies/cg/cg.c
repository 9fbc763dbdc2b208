// The potentials of many point charges in a grounded square, each by conjugate gradients, as for a
// capacitance matrix. The systems advance together. Ranks own bands of rows, and the bands are as
// small as at the limit of strong scaling, where the reductions take over.
//
// usage: cg [SURVEYS]
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 20, CHARGES = 32, ROW = CHARGES * SIDE, MAX_ITERATIONS = 500 };

// Rows 1 to `rows` are this rank's. The two around them are its neighbours', or ground.
typedef double Vectors[SIDE + 2][CHARGES][SIDE];

static int first_row, rows, up, down;

static void apply_laplacian(Vectors out, Vectors in) {
  MPI_Sendrecv(in[1], ROW, MPI_DOUBLE, up, 0, in[rows + 1], ROW, MPI_DOUBLE, down, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(in[rows], ROW, MPI_DOUBLE, down, 1, in[0], ROW, MPI_DOUBLE, up, 1, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  for (int j = 1; j <= rows; j++) {
    for (int c = 0; c < CHARGES; c++) {
      for (int i = 0; i < SIDE; i++) {
        out[j][c][i] = 4 * in[j][c][i] - in[j - 1][c][i] - in[j + 1][c][i] -
                       (i > 0 ? in[j][c][i - 1] : 0) - (i + 1 < SIDE ? in[j][c][i + 1] : 0);
      }
    }
  }
}

static void dot_products(double* products, Vectors a, Vectors b) {
  for (int c = 0; c < CHARGES; c++) {
    double sum = 0;
    for (int j = 1; j <= rows; j++) {
      for (int i = 0; i < SIDE; i++) sum += a[j][c][i] * b[j][c][i];
    }
    MPI_Allreduce(&sum, &products[c], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}

// out = a + factor * b, with one factor for each system.
static void combine(Vectors out, Vectors a, const double* factor, Vectors b) {
  for (int j = 1; j <= rows; j++) {
    for (int c = 0; c < CHARGES; c++) {
      for (int i = 0; i < SIDE; i++) out[j][c][i] = a[j][c][i] + factor[c] * b[j][c][i];
    }
  }
}

static void solve(Vectors x, Vectors b) {
  static Vectors r, p, q;
  double rr[CHARGES], new_rr[CHARGES], pq[CHARGES], factor[CHARGES];
  memset(x, 0, sizeof(Vectors));
  memcpy(r, b, sizeof(Vectors));
  memcpy(p, b, sizeof(Vectors));
  dot_products(rr, r, r);
  double worst = 1;
  for (int iteration = 0; iteration < MAX_ITERATIONS && worst > 1e-20; iteration++) {
    apply_laplacian(q, p);
    dot_products(pq, p, q);
    for (int c = 0; c < CHARGES; c++) factor[c] = rr[c] / pq[c];
    combine(x, x, factor, p);
    for (int c = 0; c < CHARGES; c++) factor[c] = -factor[c];
    combine(r, r, factor, q);
    dot_products(new_rr, r, r);
    worst = 0;
    for (int c = 0; c < CHARGES; c++) {
      factor[c] = new_rr[c] / rr[c];
      rr[c] = new_rr[c];
      worst = fmax(worst, rr[c]);
    }
    combine(p, r, factor, p);
  }
}

static void place_charges(Vectors b, int survey) {
  memset(b, 0, sizeof(Vectors));
  for (int c = 0; c < CHARGES; c++) {
    const int cell = 37 * (survey * CHARGES + c) % (SIDE * SIDE);
    const int j = cell / SIDE - first_row + 1;
    if (j >= 1 && j <= rows) b[j][c][cell % SIDE] = 1;
  }
}

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int surveys = argc > 1 ? atoi(argv[1]) : 50;
  first_row = SIDE * rank / size;
  rows = SIDE * (rank + 1) / size - first_row;
  up = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  down = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;

  static Vectors b, x, residual;
  double energy = 0, squared_residual = 0, minus_one[CHARGES], products[CHARGES];
  for (int c = 0; c < CHARGES; c++) minus_one[c] = -1;
  const double start = MPI_Wtime();
  for (int survey = 0; survey < surveys; survey++) {
    place_charges(b, survey);
    solve(x, b);
    dot_products(products, x, b);
    for (int c = 0; c < CHARGES; c++) energy += products[c] / 2;

    apply_laplacian(residual, x);
    combine(residual, b, minus_one, residual);
    dot_products(products, residual, residual);
    for (int c = 0; c < CHARGES; c++) squared_residual += products[c];
  }
  const double seconds = MPI_Wtime() - start;

  const int passed = sqrt(squared_residual) < 1e-8;
  if (rank == 0) {
    printf("result: energy %.9e\n", energy);
    printf("check: %s, the residual is %.1e\n", passed ? "passed" : "FAILED",
           sqrt(squared_residual));
    printf("seconds: %.6f\n", seconds);
  }
  MPI_Finalize();
  return !passed;
}
