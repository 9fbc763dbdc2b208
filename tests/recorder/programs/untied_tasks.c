// An untied task's parts may end on two threads at once, and either may be the one to complete it.
int main(void) {
  long n = 0;
#pragma omp parallel
  for (int i = 0; i < 6000; i++) {
#pragma omp task untied shared(n)
    {
#pragma omp taskyield
#pragma omp atomic
      n++;
    }
#pragma omp taskwait
  }
  return n == 0;
}
