#!/usr/bin/env bash
# Recording MPI programs: every routine, binding and implementation, and each call's line.
# shellcheck source=tests/recorder/mpi_checks.sh
source "$(dirname "$0")/mpi_checks.sh"

echo "the reference programs lose their designed time at the right line"
check_reference_case() { # CASE KIND CALL
  local source=$reference/$1/$1.c ranks
  ranks=$(jq .ranks "$reference/$1/expected.json")
  mpicc -O2 -g "$source" -o program
  record_trace -- mpirun -np "$ranks" ./program
  analyze_trace
  assert_no_anomalies
  assert_wait_time "$2" "$(jq "(.metrics + .not_from_scalasca.metrics).$3.total" "$reference/$1/expected.json")" \
    "$1.c" "$(grep -nE "^ +$4\(" "$source" | tail -n 1 | cut -d: -f1)"
}
check_reference_case late_receiver_ssend late-receiver mpi_latereceiver MPI_Ssend
check_reference_case late_sender_waitall late-sender mpi_latesender MPI_Waitall
check_reference_case wait_nxn wait-at-nxn mpi_wait_nxn MPI_Allreduce
check_reference_case rma_fence rma-fence mpi_rma_wait_at_fence MPI_Win_fence
check_reference_case late_sender late-sender mpi_latesender MPI_Recv
assert_json report '.findings[0] | .call_path == ["main", "consume", "MPI_Recv"] and
  .causes[0].call_path == ["main", "produce", "work"]'

echo "kappa run reports on it, inside the launcher too, and the report stands alone"
assert_status 0 mpirun -np 2 kappa run --format json -- ./program
assert_json out '.trace.ranks == 2 and .findings[0].source.line == 24'
assert_status 0 kappa run --format json -- sh -c 'echo chatter; mpirun -np 2 ./program'
assert_json out '.trace.ranks == 2'
assert_matches err chatter
[[ -f kappa-trace/traces.otf2 && -f kappa-trace-2/traces.otf2 ]] || fail_test "a trace is missing"

echo "a stripped binary"
strip program
record_trace --sample-period 0 -- mpirun -np 2 ./program
assert_event_count 2 '^ENTER .*"main"'
assert_event_count 5 '^ENTER .*"MPI_Recv"'

echo "every family of routines, under both implementations"
for mpi in openmpi mpich; do
  compiler=("mpicc.$mpi")
  launcher=("mpirun.$mpi")
  check_routines
done

echo "Fortran"
for variant in openmpi:1 openmpi:2 openmpi:3 mpich:3; do
  "mpifort.${variant%:*}" -O2 -g -DBINDING="${variant#*:}" "$programs/late_sender.F90" -o fortran
  record_trace -- "mpirun.${variant%:*}" -np 2 ./fortran
  assert_event_count 3 '^ENTER .*"MPI_Recv"'
  analyze_trace
  assert_wait_time late-sender 0.15 late_sender.F90 "$(find_marked_line late_sender.F90 receive)"
done

echo "call sites that are inlined, in tail calls, in a library and on a realigned stack"
for cxx in g++ clang++-22; do
  compile_call_sites() { OMPI_CXX=$cxx mpicxx -O2 -g -DOMPI_SKIP_MPICXX -I"$build/include" "$programs/call_sites.cpp" "$@"; }
  compile_call_sites -DLIBRARY -shared -fPIC -o libpart.so
  compile_call_sites -L. -lpart -Wl,-rpath,"$PWD" -o sites
  record_trace -- mpirun -np 1 ./sites
  for mark in inlined tail realigned split library lambda; do assert_entered_from MPI_Barrier call_sites.cpp $mark; done
  assert_entered_from 'solver::inlined\(\)' call_sites.cpp calls-inlined
  assert_entered_from 'solver::passes_on\(\)' call_sites.cpp calls-tail
  assert_entered_from 'solver::last_of_all\(\)' call_sites.cpp passes-on
  assert_entered_from 'solver::smooth\(\)' call_sites.cpp calls-smooth
  analyze_trace
  assert_json report '[.profile[].call_path | select(last == "MPI_Barrier") | indices("main")] | unique == [[0]]'
  assert_event_count 1 '^ENTER .*"solver::split'
  assert_event_count 1 '^ENTER .*"smoothing"'
  assert_event_count 0 '^ENTER .*(std::|clock_gettime|/usr/)'
  polls=$(sed -nE 's/.*"kappa::calls"[^;]*;[^;]*; ([0-9]+)\).*/\1/p' events | awk '{ sum += $1 } END { print sum, NR < 1000 }')
  [[ $polls == "100000 1" ]] || fail_test "the polls are not folded: $polls"
done
assert_status 0 mpirun -np 1 ./sites # the marks need no recorder

echo "an MPI that Kappa does not know"
echo 'int MPI_Init(void *a, void *b) { return 0; } int MPI_Finalize(void) { return 9; }' >other.c
gcc -shared -fPIC other.c -o libother.so
echo 'int MPI_Init(void *, void *), MPI_Finalize(void); int main() { return MPI_Init(0, 0) + MPI_Finalize(); }' >uses.c
gcc uses.c -L. -lother -Wl,-rpath,"$PWD" -o uses
assert_status 9 kappa record -o trace --force -- ./uses
assert_matches err "no recorder for the program's MPI"
