#!/usr/bin/env bash
# Recording OpenMP, POSIX threads, files, function hooks and counters.
# shellcheck source=tests/recorder/checks.sh
source "$(dirname "$0")/checks.sh"

compile_with_gcc_openmp() { gcc -fopenmp "$@"; }
for compiler in compile_with_gcc_openmp compile_with_clang_openmp; do
  echo "$compiler: every construct computes what it did"
  $compiler -O2 -g "$programs/omp_constructs.c" -o constructs
  assert_output_unchanged ./constructs
  assert_matches events "\"..omp parallel @omp_constructs.c:$(find_marked_line omp_constructs.c task-region)\""
  assert_event_count 232 "^ENTER .*\"..omp task @omp_constructs.c:$(find_marked_line omp_constructs.c first-task)\""
  assert_event_count "$(grep -c ^THREAD_TASK_CREATE events)" ^THREAD_TASK_COMPLETE
  assert_event_count "$(grep -c ^ENTER events)" ^LEAVE
  assert_event_count 108 ^THREAD_ACQUIRE_LOCK
  assert_event_count 108 ^THREAD_RELEASE_LOCK
  assert_matches events kappa::depend_out
  analyze_trace
  assert_no_anomalies

  echo "$compiler: the reference programs"
  check_reference_case() { # CASE KIND METRIC LINE CERTAINTY
    $compiler -O2 -g "$reference/$1/$1.c" -o program
    record_trace -- ./program
    analyze_trace
    assert_no_anomalies
    assert_wait_time "$2" "$(jq ".metrics.$3.total" "$reference/$1/expected.json")" "$1.c" "$4" "$5"
  }
  certainty=$([[ $compiler == compile_with_gcc_openmp ]] && echo matched || echo recorded)
  check_reference_case omp_critical omp-critical omp_lock_contention_critical 19 "$certainty"
  check_reference_case omp_lock omp-lock omp_lock_contention_api 19 recorded
  check_reference_case omp_explicit_barrier omp-explicit-barrier omp_ebarrier_wait 19 "$certainty"
  check_reference_case omp_loop_imbalance omp-implicit-barrier omp_ibarrier_wait 16 recorded
  $compiler -O2 -g "$reference/omp_tasks/omp_tasks.c" -o program
  record_trace -- ./program
  assert_event_count 18 '^ENTER .*"..omp task @omp_tasks.c:21"'
  analyze_trace
  assert_no_anomalies
  assert_json report '[.waits[].lost_s] | add > 0.1'
done

echo "every untied task is completed once"
compile_with_clang_openmp -O2 -g "$programs/untied_tasks.c" -o untied
OMP_NUM_THREADS=2 OMP_WAIT_POLICY=active KMP_BLOCKTIME=200 record_trace -- ./untied
assert_event_count 12000 ^THREAD_TASK_CREATE
assert_event_count 12000 ^THREAD_TASK_COMPLETE

echo "static loops, which gcc does not show"
gcc -O2 -g -fopenmp "$programs/opposite_loops.c" -o loops
record_trace -- ./loops
analyze_trace
assert_json report "first(.findings[] | select(.source.line == $(find_marked_line opposite_loops.c first))).hints |
  any(.id == \"add-nowait\" and .patch != null and .predicted_gain_s > 0.1) and all(.id != \"check-noise\")"

echo "directives in and after inlined code"
gcc -O2 -g -fopenmp "$programs/inlined_work.c" -o inlined
record_trace -- ./inlined
analyze_trace
for construct in scope:0.15 loop:0.4 orphan:0.1 critical:0.2 sections:0.2 apart:0.6 single:0.25; do
  assert_json report "[.findings[] | select(.source.line == $(find_marked_line inlined_work.c "${construct%:*}")).lost_s] |
    add > ${construct#*:} * 0.6"
done
assert_json report 'all(.findings[]; .call_path | index("work") == null)'

echo "tasks that wait for each other, at a barrier that gcc keeps"
gcc -O2 -g -fopenmp "$programs/task_chain.c" -o chain
record_trace -- ./chain
analyze_trace
assert_json report "any(.findings[]; .source.line == $(find_marked_line task_chain.c single) and
  .source.certainty == \"matched\" and any(.hints[]; .id == \"loosen-dependences\"))"

echo "a sample in the allocator is named after it"
gcc -O1 -g -fno-builtin -x c - -o allocates <<<'#include <stdlib.h>
#include <time.h>
int main(void) {
  while (clock() < CLOCKS_PER_SEC / 3) for (int i = 0; i < 10000; ++i) free(malloc(4000));
}'
record_trace -- ./allocates
assert_matches events '^ENTER .*"(__libc_)?malloc"'

echo "two privately opened libraries, each with its own copy of libgomp"
sed 's/libgomp\.so\.1/libgomq.so.1/g' "$(gcc -print-file-name=libgomp.so.1)" >libgomq.so.1
gcc -O2 -g -fopenmp -fPIC -c "$programs/omp_constructs.c" -Dmain=compute -o part.o
gcc -shared part.o -lgomp -o first.so
gcc -shared part.o ./libgomq.so.1 -Wl,-rpath,"$PWD" -o second.so
gcc -x c - -o opens <<<'#include <dlfcn.h>
int main(int n, char **names) {
  while (--n) ((int (*)(int, void *))dlsym(dlopen(names[n], RTLD_NOW), "compute"))(1, 0);
}'
assert_output_unchanged ./opens ./first.so ./second.so
assert_event_count 216 ^THREAD_ACQUIRE_LOCK

echo "POSIX threads and files; errno, forks, cancelling, sleeps and the status are untouched"
gcc -O2 -g -pthread "$programs/threads_and_files.c" -o threads
expected_status=7 assert_output_unchanged ./threads
assert_matches plain "errno 1234"
assert_matches plain "child 5, 0 cut short"
assert_entered_from write threads_and_files.c write
assert_event_count 5 '^IO_OPERATION_COMPLETE .*/data" .*Bytes Result: 12,'
analyze_trace
assert_wait_time thread-lock 0.15 threads_and_files.c "$(find_marked_line threads_and_files.c lock)"
assert_wait_time thread-join 0.1 threads_and_files.c "$(find_marked_line threads_and_files.c join)"

echo "function hooks, with the tiny hot function left out"
gcc -O2 -g -finstrument-functions "$programs/instrumented.c" -o instrumented
assert_output_unchanged ./instrumented
assert_entered_from step instrumented.c step
assert_event_count 7 '^ENTER .*"step"'
(($(grep -c '^ENTER .*"tiny"' events) < 20000)) || fail_test "the tiny function is not filtered"

echo "counters"
expected_status=7 record_trace --counters task-clock,rffffffffffffffff --counters PAPI_TOT_CYC -- ./threads
if last_metric=$(grep '^METRIC 0 ' events | tail -n 1); then
  ns=$(sed -E 's/.*"task-clock"[^;]*;[^;]*; ([0-9]+).*/\1/' <<<"$last_metric")
  ((ns > 50000000)) || fail_test "the program computes for 60 ms, not $ns ns"
else
  assert_status 7 kappa record -o trace --force --counters task-clock -- ./threads
  assert_matches err "does not offer task-clock"
fi
assert_rejected "unknown counter 'cylces'" kappa record --counters cylces -- ./threads

echo "waits for semaphores, futexes, read-write locks and spin locks"
g++ -std=c++23 -O1 -g -fopenmp "$programs/process/thread_waits.cpp" -o thread_waits
for mode in semaphore barrier future read_lock write_lock spin_lock; do
  record_trace -- ./thread_waits $mode
  analyze_trace
  assert_no_anomalies
  assert_json report '.waits["thread-lock"].lost_s > 0.04'
done
for mode in test_lock test_lock_with_sleep; do
  record_trace -- ./thread_waits $mode
  assert_matches events '^LEAVE .*"omp_test_lock".*kappa::calls'
  analyze_trace
  assert_json report '.waits["omp-lock"].lost_s > 0.04'
done

echo "timed waits, and those of C11 threads"
gcc -O1 -g "$programs/process/timed_waits.c" -o timed_waits
assert_output_unchanged ./timed_waits errors
for call in pthread_mutex_{timed,clock}lock pthread_rwlock_{timedrd,clockwr}lock mtx_{,timed}lock \
  cnd_{,timed}wait pthread_timedjoin_np thrd_join; do
  record_trace -- ./timed_waits "$call"
  analyze_trace
  assert_no_anomalies
  assert_json report "any(.findings[]; .call_path[-1] == \"$call\" and .lost_s > 0.04 and
    (.title | test(\"mutex\") | not) and .causes[0].call_path[-1] == \"compute\")"
done

echo "a run that is mostly asleep or blocked is not called efficient"
for statement in 'thrd_sleep(&(struct timespec){0, 200000000}, 0)' 'system("sleep 0.2")' 'compute(200)'; do
  gcc -g -include threads.h -include stdlib.h -include "$programs/process/compute.h" -x c - -o blocks \
    <<<"int main(void) { $statement; }"
  record_trace -- ./blocks
  analyze_trace
  expected=$([[ $statement == compute* ]] && echo 'Nothing to fix' || echo 'Threads are asleep or blocked')
  assert_json report ".verdict[0] | startswith(\"$expected\")"
done
