# shellcheck shell=bash
# Checks that hold for every MPI. The caller sets the arrays `compiler` and `launcher`.
# shellcheck source=tests/recorder/checks.sh
source "$(dirname "${BASH_SOURCE[0]}")/checks.sh"

compiler=(mpicc)
launcher=(mpirun)

# Prints the rows of mpi_calls.def, with each large-count form on a row of its own.
print_call_table() {
  gcc -E -P -x c "$checkout/recorder/format/mpi_calls.def" | sed 's/) KAPPA_MPI/)\nKAPPA_MPI/' | grep '^KAPPA_MPI'
}

# print_functions LIBRARY: the MPI routines that it exports.
print_functions() { nm -D --defined-only "$1" | awk '$2 ~ /[TW]/ && $3 ~ /^MPIX?_/ { print $3 }' | sort -u; }

# Each exported routine is wrapped or has a reason not to be, and the table agrees with mpi.h.
check_exports() {
  local library
  echo '#include <mpi.h>
int main(void) { return MPI_Finalize(); }' >minimal.c
  "${compiler[@]}" minimal.c -o minimal
  library=$(ldd minimal | awk '$1 ~ /^libmpi(ch|_abi)?\.so/ { print $3 }')
  print_functions "$library" >exported
  assert_matches exported '^MPI_Send$'
  print_functions "$build/lib/kappa/libkappa-record.so" >wrapped
  awk '!/^#/ { print "(" $1 ")(_c)?" }' "$checkout/tests/recorder/unwrapped_mpi_routines.txt" >patterns
  comm -23 exported wrapped | { grep -vxEf patterns || true; } >out
  assert_empty out
  { grep -xEf patterns wrapped || true; } >out
  assert_empty out

  # MPI_Pcontrol is variadic, and the wrapper passes on only its level.
  "${compiler[@]}" -E -P minimal.c | grep -oE '\bMPI_\w+ ?\(' | sed -E 's/^MPI_(\w+).*/KAPPA_MPI(\1,/' |
    grep -v Pcontrol >declared
  print_call_table | grep -Ff declared >declared_calls.def
  assert_matches declared_calls.def '\(Ineighbor_alltoallw,'
  assert_status 0 "${compiler[@]}" -x c++ -std=c++23 -fsyntax-only -w -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX \
    -I"$checkout" -I. "$programs/mpi_signatures.cpp"
}

# assert_rank_1_waits KIND FUNCTION: in calls below FUNCTION, because of delay_rank_0.
# The designed time is 100 ms, and load may delay rank 1 too.
assert_rank_1_waits() {
  assert_json report "[.waits[\"$1\"].by_call_path[]? | select(.call_path | index(\"$2\")) | .lost_s] | add > 0.02"
  assert_json report "any(.findings[] | select(.call_path | index(\"$2\")) | .causes[];
    (.call_path | index(\"delay_rank_0\")) and .ranks == [0])"
}

assert_fully_observed() {
  assert_no_anomalies
  assert_json report '[.notes[].kind | select(test("interrupted|not-observed|unexplained|inferred"))] == []'
}

# check_waits SCENARIO_COUNT: neighbourhood, persistent, partitioned and large-count operations.
check_waits() {
  local scenario kind
  "${compiler[@]}" -O0 -g -w -pthread "$programs/mpi_waits.c" -o waits
  record_trace -- "${launcher[@]}" -n 2 ./waits
  grep '^run_' out >scenarios
  (($(wc -l <scenarios) == $1)) || fail_test "expected $1 scenarios"
  analyze_trace
  assert_fully_observed
  while read -r scenario kind; do assert_rank_1_waits "$kind" "$scenario"; done <scenarios
}

# Every family of MPI 3 routines has the expected records.
check_routines() {
  "${compiler[@]}" -O2 -g -w "$programs/mpi_routines.c" -o routines
  assert_output_unchanged "${launcher[@]}" -n 4 ./routines
  assert_event_count 192 '^MPI_ISEND '
  assert_event_count 192 '^MPI_ISEND_COMPLETE '
  assert_event_count 184 '^MPI_IRECV '
  assert_event_count 8 '^MPI_REQUEST_CANCELLED '
  assert_event_count 28 '^MPI_RECV '
  assert_event_count 12 '^NON_BLOCKING_COLLECTIVE_COMPLETE '
  assert_event_count 8 '^RMA_ATOMIC '
  assert_event_count 4 '^IO_OPERATION_BEGIN .*WRITE.*COLLECTIVE'
  analyze_trace
  assert_no_anomalies
}

build_lifecycle() { "${compiler[@]}" -O0 -g -w "$programs/mpi_lifecycle.c" -o lifecycle; }

# assert_sum_recorded COMMAND...: it runs two ranks of ./lifecycle, and both are in the trace.
assert_sum_recorded() {
  assert_status 0 timeout 120 "$@"
  assert_matches out '^sum 1'
  analyze_trace
  assert_json report '.trace.ranks == 2'
  assert_fully_observed
  assert_rank_1_waits wait-at-nxn print_sum
}

# record_sum COMMAND...: the same, with `kappa record` around COMMAND.
record_sum() { assert_sum_recorded kappa record -o trace --force -- "$@"; }

check_sessions() {
  local mode
  for mode in "$@"; do record_sum "${launcher[@]}" -n 2 ./lifecycle "$mode"; done
}

# The variables make the recorder compare clocks, as it does in a job on several hosts.
check_finalize_callback() {
  MPIR_CVAR_NUM_CLIQUES=2 record_sum "${launcher[@]}" -n 2 \
    env MPI_LOCALNRANKS=1 OMPI_COMM_WORLD_LOCAL_SIZE=1 ./lifecycle finalize-callback
}

check_wildcard_exchange() {
  record_trace -- "${launcher[@]}" -n 2 ./lifecycle wildcards
  analyze_trace
  assert_no_anomalies
  assert_rank_1_waits late-sender exchange_with_wildcards
}

check_pcontrol() {
  record_sum "${launcher[@]}" -n 2 ./lifecycle pcontrol
  list_events
  assert_event_count 0 '^ENTER .*"MPI_Bcast"'
  assert_event_count 2 '^MEASUREMENT_ON_OFF [01] .*OFF'
}

# Each request completes once, on the location that started it.
check_threads() {
  "${compiler[@]}" -O2 -g -fopenmp "$programs/mpi_threads.c" -o threads
  record_trace -- "${launcher[@]}" -n 1 ./threads
  awk '$1 ~ /^MPI_(ISEND|IRECV_REQUEST)$/ { open[$2, $NF]++; started++ }
       $1 ~ /^MPI_(ISEND_COMPLETE|IRECV)$/ { completed += open[$2, $NF]-- == 1 }
       END { print started, completed }' events >out
  assert_matches out '^80000 80000$'
}

# Builds libsite.so, which prints a line in each process named lifecycle that loads it.
build_site_library() {
  cat >site.c <<'END'
#include <stdio.h>
#include <string.h>
__attribute__((constructor)) static void announce(int count, char** arguments) {
  if (strstr(arguments[0], "lifecycle")) puts("site library");
}
END
  gcc -shared -fPIC site.c -o libsite.so
}

# record_with_site_library COMMAND...: it preloads ./libsite.so, which both ranks then have.
record_with_site_library() {
  assert_status 0 timeout 120 kappa record -o trace --force -- "$@"
  (($(grep -c 'site library' out) == 2)) || fail_test "libsite.so is not in both ranks"
  analyze_trace
  assert_rank_1_waits wait-at-nxn print_sum
}
