// The light that passes a slit, as the integral of its diffraction pattern, by adaptive Simpson
// quadrature. Each half of an interval that is not yet accurate becomes a task.
//
// usage: quadrature [FRINGES]
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static double intensity(double x) { return x == 0 ? 1 : pow(sin(x) / x, 2); }

static double simpson(double a, double b) {
  return (b - a) / 6 * (intensity(a) + 4 * intensity((a + b) / 2) + intensity(b));
}

static double integrate(double a, double b, double tolerance) {
  const double middle = (a + b) / 2;
  const double coarse = simpson(a, b), fine = simpson(a, middle) + simpson(middle, b);
  if (b - a < 1 && fabs(fine - coarse) < 15 * tolerance) return fine + (fine - coarse) / 15;

  double left, right;
#pragma omp task shared(left)
  left = integrate(a, middle, tolerance / 2);
#pragma omp task shared(right)
  right = integrate(middle, b, tolerance / 2);
#pragma omp taskwait
  return left + right;
}

int main(int argc, char** argv) {
  const double end = M_PI * (argc > 1 ? atoi(argv[1]) : 10000);
  double light = 0;
  const double start = omp_get_wtime();
#pragma omp parallel
#pragma omp single
  light = integrate(0, end, 1e-11);
  const double seconds = omp_get_wtime() - start;

  // The whole integral is pi / 2, and the series gives the part beyond the last fringe.
  const double error = fabs(light - (M_PI / 2 - 1 / (2 * end) + 1 / (4 * pow(end, 3))));
  const int passed = error < 1e-10;
  printf("result: light %.14f\n", light);
  printf("check: %s, the error is %.1e\n", passed ? "passed" : "FAILED", error);
  printf("seconds: %.6f\n", seconds);
  return !passed;
}
