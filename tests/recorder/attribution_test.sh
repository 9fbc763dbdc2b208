#!/usr/bin/env bash
# Time and names go to the right function: in blocking calls, after exceptions, and where binaries
# are unloaded, deleted or replaced. Also the records of an earlier version.
# shellcheck source=tests/recorder/checks.sh
source "$(dirname "$0")/checks.sh"

sources=$programs/process

echo "fortified, vector and unlocked I/O"
for options in -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 "-D_FORTIFY_SOURCE=3 -D_FILE_OFFSET_BITS=64"; do
  read -ra flags <<<"$options"
  gcc -O2 -g "${flags[@]}" "$sources/io_forms.c" -o io_forms
  assert_output_unchanged ./io_forms
  assert_event_count 10 '^IO_OPERATION_BEGIN .*READ'
  assert_event_count 3 '^IO_OPERATION_BEGIN .*WRITE'
  assert_event_count 13 '^IO_OPERATION_COMPLETE .*Bytes Result: 100,'
done

echo "blocked time goes to the caller"
gcc -O1 -g "$sources/blocked_calls.c" -o blocked_calls
record_trace -- ./blocked_calls
# Prints each region's exclusive milliseconds. A region under compute() counts for compute().
awk '$1 == "ENTER" || $1 == "LEAVE" {
       if (depth > 0) time[stack[depth]] += ($3 - previous) / 1e6
       previous = $3
       if ($1 == "LEAVE") depth--; else { name = stack[depth] == "\"compute\"" ? stack[depth] : $5; stack[++depth] = name }
     }
     END { for (name in time) print name, int(time[name]) }' events >durations
get_milliseconds() { awk -v name="\"$1\"" '$1 == name { total = $2 } END { print total + 0 }' durations; }
for name in block_in_{system,waitpid,futex,fgets,fscanf,poll,read,semaphore_until_jump} "(blocked)"; do
  (($(get_milliseconds "$name") >= 50)) || fail_test "$name lacks its 100 ms: $(cat durations)"
done

echo "recording goes on after exceptions from an MPI error handler"
mpicxx -O2 -g "$sources/throwing_handler.cpp" -o throwing_handler
record_trace -- mpirun -np 2 ./throwing_handler
assert_event_count 6 '^ENTER .*"MPI_Send"'
assert_event_count 20 '^ENTER .*"MPI_Barrier"'
analyze_trace
assert_json report 'all(.notes[]; .kind != "interrupted-run")'

echo "libraries that take each other's addresses keep their names"
gcc -O1 -g "$sources/load_plugins.c" -o load_plugins
for name in first second; do gcc -O1 -g -shared -fPIC -DNAME=$name "$sources/plugin.c" -o $name.so; done
record_trace -- ./load_plugins ./first.so ./second.so ./first.so ./second.so ./first.so
assert_matches out "one address: 1"
order=$(grep -oP '^ENTER .*Region: "\K(first|second)' events | uniq | xargs)
[[ $order == "first second first second first" ]] || fail_test "the functions ran in the order: $order"

echo "a binary that is deleted or replaced gets a note, unless there is a copy"
mkdir copies
for linker_option in --build-id --build-id=none; do
  gcc -O1 -g -fopenmp -Wl,$linker_option -x c - -o copies/app <<<'#include <unistd.h>
__attribute__((noipa)) int wait_briefly(void) { return usleep(2000) + 1; }
int main(void) {
#pragma omp parallel num_threads(2)
  wait_briefly();
}'
  for removal in "rm staged" "cp load_plugins staged"; do
    script="strip copies/app -o staged; ./staged; $removal"
    record_trace -- sh -c "$script"
    assert_event_count 0 wait_briefly
    analyze_trace
    assert_json report 'any(.notes[]; .kind == "missing-binary" and (.message | test("/staged.*--binary")))'
  done
  for copy in copies copies/app; do
    record_trace --binary $copy -- sh -c "$script"
    assert_event_count 2 '^ENTER .*"wait_briefly"'
  done
done
cp copies/app app
record_trace -- sh -c "$script"
assert_event_count 2 '^ENTER .*"wait_briefly"'
analyze_trace
assert_json report 'all(.notes[]; .kind != "missing-binary")'
assert_rejected "does not exist" kappa record --binary absent -- true

echo "the unfinished records of Kappa 0.1.0, from programs/version1_run.c"
rm -r trace
mkdir trace
tar -xzf "$checkout/tests/recorder/data/version1_records.tar.gz" -C trace --no-same-owner
analyze_trace
list_events
assert_json report '.trace.ranks == 2 and .trace.locations == 6'
assert_json report 'any(.notes[]; .kind == "stuck" and (.message | test("Deadlock: rank 0 waits in MPI_Recv")))'
# The expected events are those that Kappa 0.1.0 writes, but for the frames, which need the binary.
awk '$2 ~ /^[0-9]+$/ && $3 ~ /^[0-9]+$/ {
       if ($1 != "ENTER" && $1 != "LEAVE") print $1, $2, $3
       else if ($5 ~ /^"(MPI_|pthread_|write|!)/) print $1, $2, $3, $5
     }' events | LC_ALL=C sort >actual
diff "$checkout/tests/recorder/data/version1_events.txt" actual >err || fail_test "the events differ"
