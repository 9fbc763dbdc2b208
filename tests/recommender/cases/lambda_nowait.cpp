// Expected output: result: 72
#include <unistd.h>
#include <cstdio>
#include <vector>
template <class First, class Second>
void run_two_phases(int n, First first, Second second) {
#pragma omp parallel num_threads(2)
  {
#pragma omp for
    for (int i = 0; i < n; i++) first(i);
#pragma omp for nowait
    for (int i = 0; i < n; i++) second(i);
  }
}
int main() {
  const int n = 2;
  std::vector<double> x(n), y(n);
  double sum = 0;
  for (int step = 1; step <= 8; step++) {
    run_two_phases(n, [&](int i) { usleep(i ? 10000 : 500); x[i] = step; },
               [&](int i) { y[i] = x[n - 1 - i]; usleep(i ? 500 : 10000); });
    sum += y[0] + y[1];
  }
  std::printf("result: %g\n", sum);
}
