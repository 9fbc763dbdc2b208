#!/usr/bin/env bash
# A patch must be right for every program in the source directory that uses the patched file.
# shellcheck disable=SC2119 source=tests/source-mapper/patch_checks.sh
source "$(dirname "$0")/patch_checks.sh"

rm src/main.c
cat >src/step.c <<'END'
#include <mpi.h>
void relax(double *out);
void step(const double *edge, double *out) {
  relax(out);
  MPI_Send(edge, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
}
END
cat >src/relax.c <<'END'
#include <unistd.h>
double a[1], b[1];
void relax(double *out) { usleep(200000); out[0] += 1; }
END
cat >src/model.c <<'END'
#include <mpi.h>
#include <unistd.h>
extern double a[1], b[1];
void step(const double *edge, double *out);
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) step(a, b);
  else {
    MPI_Recv(a, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(200000);
  }
  MPI_Finalize();
}
END
record_program src/{model,step,relax}.c
assert_patched

sed 's/step(a, b)/step(b, a)/' src/model.c >src/other.c
assert_patched
sed 's/step(a, b)/step(a, a)/' src/model.c >src/other.c
assert_blocked 'in the program of other.c'
assert_blocked 'in the program of other.c' --build 'mpicc model.c step.c relax.c'

# Only in one configuration of the other program.
sed 's/step(a, b)/step(a, TARGET)/; 1i #ifdef IN_PLACE\n#define TARGET a\n#else\n#define TARGET b\n#endif' \
  src/model.c >src/other.c
assert_blocked 'with IN_PLACE.* in the program of other.c'

# Through a file that only the other program links.
sed 's/step(a, b)/advance(a)/; s/^void step.*/void advance(double *);/' src/model.c >src/other.c
echo 'void step(const double *, double *); void advance(double *u) { step(u, u); }' >src/advance.c
assert_blocked 'in the program of other.c'

# From a library with no main(), and from Fortran.
rm src/other.c
assert_blocked 'in the program of advance.c'
rm src/advance.c
printf 'program p\nCALL STEP(a, a)\nend\n' >src/driver.f90
assert_blocked 'in the program of driver.f90'
rm src/driver.f90

# The same main() with another version of a callee.
sed 's/out\[0\]/a[0]/' src/relax.c >src/relax_in_place.c
assert_blocked blocker
rm src/relax_in_place.c

# Programs that only share a name with it.
echo 'static void step(double *u) { u[0] = 0; } int main(void) { double u[1]; step(u); }' >src/own_step.c
echo 'int count(void) { int step = 1; return step; }' >src/variable.c
mkdir src/copy
cp src/{step,relax}.c src/copy
sed 's/step(a, b)/step(a, a)/' src/model.c >src/copy/model.c
assert_patched

# A file with a main() of its own for testing can still serve other programs.
printf '#ifdef SELF_TEST\nint main(void) {}\n#endif\n' >>src/step.c
assert_patched -U SELF_TEST
cp src/copy/model.c src/other.c
assert_blocked 'in the program of other.c' -U SELF_TEST
