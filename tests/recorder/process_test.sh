#!/usr/bin/env bash
# Recording changes nothing that a process can see of its signals, threads, descriptors and limits.
# shellcheck source=tests/recorder/checks.sh
source "$(dirname "$0")/checks.sh"

build_program() { gcc -O1 -g -Wl,-z,now "$programs/process/$1.c" -o "$1" "${@:2}"; }
assert_complete() { assert_json report 'all(.notes[]; .kind | test("interrupted|not-observed") | not)'; }

echo "dispositions, masks, alternate stacks, small contexts and cancellation; sampling goes on"
build_program signals
assert_output_unchanged ./signals
assert_matches out "^0 signals received"
assert_matches out "^0 bytes below the stack changed"
for function in with_handlers with_signals_blocked after_raw_reset with_alternate_stack in_small_context; do
  assert_matches events "^ENTER .*\"spin_$function\""
done
assert_event_count "$(grep -c ^ENTER events)" ^LEAVE

echo "no thread, child or descriptor; recording goes on with a full descriptor table"
build_program resources
assert_status 0 ./resources
mv out plain
assert_status 0 kappa record -o trace --force -- ./resources
cmp plain out || fail_test "the output differs"
assert_matches out "^1 threads"
analyze_trace
assert_complete
assert_json report '.trace.events | . > 1600000 and . < 2400000'

echo "300 threads with the smallest stack, in 400 MB of address space"
build_program many_threads
record_trace -- prlimit --as=400000000 ./many_threads 300
assert_matches out "^300 bytes"
assert_event_count 300 '^ENTER .*"write"'
assert_event_count 300 ^THREAD_WAIT
analyze_trace
assert_complete

echo "a child process touches little memory for the recorder"
count_faults() { "$@" /usr/bin/time -f %R true 2>&1 | tail -n 1; }
added_faults=$(($(count_faults env LD_LIBRARY_PATH="$build/lib/kappa" LD_PRELOAD=libkappa-record.so) - $(count_faults env)))
((added_faults > 0 && added_faults < 150)) || fail_test "$added_faults more page faults"

echo "a signal arrives once, whether it is sent to the process group or to kappa alone"
build_program count_signals
setsid kappa record -o trace --force -- ./count_signals 2>err &
recorder=$!
wait_for_lines() {
  for _ in {1..200}; do
    [[ -e received ]] && (($(wc -l <received) >= $1)) && return
    sleep 0.05
  done
  fail_test "fewer than $1 signals arrived"
}
sent_count=0
wait_for_lines 0
for target in "-$recorder" "$recorder" "-$recorder" "$recorder"; do
  for signal in USR1 RTMIN; do
    kill -s "$signal" -- "$target"
    wait_for_lines $((++sent_count))
  done
  sleep 0.2
done
kill -s USR2 "$recorder"
wait "$recorder" || fail_test "the run failed"
(($(wc -l <received) == sent_count)) || fail_test "$(wc -l <received) of $sent_count signals arrived"

echo "the work of a forked child is reported as not observed"
gcc -fopenmp -x c - -o forks <<<'#include <sys/wait.h>
#include <unistd.h>
int main(void) {
  if (fork() != 0) return wait(0) < 0;
#pragma omp parallel
  usleep(1000);
}'
record_trace -- ./forks
analyze_trace
assert_json report 'any(.notes[]; .kind == "not-observed" and (.message | test("forked")))'

echo "no constructor runs again at exit"
gcc -shared -fPIC -fopenmp -x c - -o libannounce.so <<<'#include <stdio.h>
__attribute__((constructor)) static void announce_load(void) { puts("constructor"); }
__attribute__((destructor)) static void announce_unload(void) {
#pragma omp parallel num_threads(2)
  puts("destructor");
}'
gcc -x c - -o empty -Wl,--no-as-needed,-rpath,"$PWD" -L. -lannounce <<<'int main(void) {}'
assert_output_unchanged ./empty
gcc -fsanitize=address -x c - -o sanitized <<<'int main(void) {}'
assert_output_unchanged ./sanitized

echo "the message of dlerror() and the floating-point flags"
build_program thread_state -fopenmp -lm
assert_output_unchanged ./thread_state
assert_matches out "^second_missing.so"

echo "processes and threads that compute without a record are reported as not observed"
assert_not_observed() { # PATTERN COMMAND...
  record_trace -- "${@:2}"
  analyze_trace
  assert_json report "any(.notes[]; .kind == \"not-observed\" and (.message | test(\"$1\")))"
}
gcc -c -x c - -o main.o <<<'void run_work(void);
int main(void) { run_work(); }'
build_program unobserved_work main.o -DCHILD_MILLISECONDS=200
assert_not_observed forked ./unobserved_work
build_program unobserved_work main.o -DCHILD_MILLISECONDS=1
record_trace -- ./unobserved_work
analyze_trace
assert_complete
build_program unobserved_work main.o -fopenmp "$(gcc -print-file-name=libgomp.a)"
assert_not_observed "linked statically" ./unobserved_work
build_program unobserved_work -shared -fPIC -DPOOL
gcc main.o ./unobserved_work -o pool
assert_not_observed "threads that a library started" ./pool
build_program unobserved_work -shared -fPIC -fopenmp
gcc -x c - -o opens <<<'#include <dlfcn.h>
int main(int count, char **arguments) {
  void *library = dlopen("./unobserved_work", RTLD_NOW | (count > 1 ? RTLD_DEEPBIND : 0));
  ((void (*)(void))dlsym(library, "run_work"))();
}'
assert_not_observed RTLD_DEEPBIND ./opens deep
record_trace -- ./opens
analyze_trace
assert_complete
