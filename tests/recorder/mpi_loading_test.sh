#!/usr/bin/env bash
# How a program finds its MPI, and how a launcher passes on the recorder.
# shellcheck source=tests/recorder/mpi_checks.sh
source "$(dirname "$0")/mpi_checks.sh"

assert_not_observed() {
  analyze_trace
  assert_json report "any(.notes[]; .kind == \"not-observed\" and (.message | test(\"$1\")))"
}

echo "a program finds only the routines that its libraries define"
gcc -shared -fPIC -Wl,-Bsymbolic "$programs/optional_mpi.c" -o liboptional.so
gcc "$programs/optional_mpi.c" -o optional
assert_output_unchanged ./optional ./liboptional.so
assert_matches out '^weak: 0 0 0'
mpicc.openmpi -Wl,--no-as-needed "$programs/optional_mpi.c" -o optional
assert_output_unchanged ./optional ./liboptional.so
assert_matches out '^weak: 1 0 1'

echo "MPI that is called through a library handle"
gcc -g "$programs/mpi_by_handle.c" -o by_handle
record_trace -- mpirun.openmpi -n 2 ./by_handle libmpi.so.40
assert_event_count 4 '^ENTER .*"MPI_Barrier"'
analyze_trace
assert_fully_observed
assert_json report '.waits["wait-at-barrier"].by_rank[1] > 0.02'

echo "MPI that the recorder cannot intercept is reported"
record_trace -- mpirun.openmpi -n 2 ./by_handle libmpi.so.40 bypass
assert_not_observed "MPI calls that bypass"

echo "an MPI with a known name and an unknown ABI runs unchanged"
cat >other.c <<'END'
#include <string.h>
int PMPI_Get_library_version(char* text, int* length) { return strcpy(text, "MPICH Version: 9") == 0; }
int PMPI_Init(void* count, void* arguments) { return 0; }
int MPI_Init(void* count, void* arguments) { return PMPI_Init(count, arguments); }
END
gcc -shared -fPIC other.c -o libother.so
echo 'int MPI_Init(void*, void*); int main(void) { return MPI_Init(0, 0); }' >uses_other.c
gcc uses_other.c -L. -lother -Wl,-rpath,"$PWD" -o uses_other
assert_output_unchanged ./uses_other
assert_not_observed "no recorder"

echo "a library that the launcher or a script preloads"
build_site_library
compiler=(mpicc.openmpi)
build_lifecycle
record_with_site_library mpirun.openmpi -n 2 -x LD_PRELOAD=./libsite.so ./lifecycle world
record_with_site_library mpirun.openmpi -n 2 env LD_PRELOAD=./libsite.so ./lifecycle world
compiler=(mpicc.mpich)
build_lifecycle
record_with_site_library mpirun.mpich -genv LD_PRELOAD ./libsite.so -n 2 ./lifecycle world
record_with_site_library bash -c 'export LD_PRELOAD=./libsite.so; mpirun.mpich -n 2 ./lifecycle world'
record_sum mpirun.mpich -genvnone -n 2 ./lifecycle world

echo "a script inside a Slurm step analyses by itself"
SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=4 SLURM_TASK_PID=$$ assert_status 0 timeout 60 kappa analyze trace --format json
assert_json out '.trace.ranks == 2'
