#!/usr/bin/env bash
# `kappa watch` on real runs: sampling them, and changing their settings.
# shellcheck source=tests/recorder/checks.sh
source "$(dirname "$0")/checks.sh"

mpicc -O2 -g -fopenmp "$programs/scenes.c" -o scenes

# start_recording RANKS SCENE [OPTION]...
start_recording() {
  rm -rf stop trace
  timeout -k 5 120 kappa record -o trace "${@:3}" -- mpirun -np "$1" ./scenes "$2" 2>recorder &
  recorder_pid=$!
}
# wait_for_sample FILTER: leaves the first sample that satisfies it in `sample`.
wait_for_sample() {
  for _ in {1..200}; do
    kappa watch trace --once --format json >sample 2>err && jq -e "$1" sample >/dev/null 2>&1 && return
    sleep 0.1
  done
  assert_json sample "$1"
}
finish_recording() {
  touch stop
  wait "$recorder_pid" || fail_test "the run failed"
  list_events
  analyze_trace
}

echo "a run that never began"
assert_rejected "no run has begun" kappa watch trace --once

echo "a stuck rank's stack and peer, and who is missing from a collective"
mkdir local
start_recording 4 straggler --scratch local
wait_for_sample '.stuck != "" and [.locations[].waiting_for] == [[], [0], [0, 1], [0, 1]]'
assert_json sample ".locations[1].stack | map(.name) == [\"main\", \"straggler\", \"MPI_Recv\"] and
  .[0].calls == 1 and .[2].calls == 3 and .[2].inclusive_s > 0.9 and .[1].line == $(find_marked_line scenes.c straggler)"
assert_json sample '.deadlocks == [] and any(.locations[0].stack[]; .name == "dawdle")'
assert_status 0 kappa watch trace --once
assert_matches out "^ranks 2-3: .* in MPI, waiting .* for ranks 0-1"

echo "the ranks, the depth and the period are set from outside"
assert_status 0 kappa watch trace --once --format json --ranks 2
assert_json out '[.locations[].rank] == [2]'
wait_for_sample '.locations | length == 4'
assert_status 0 kappa watch trace --set --ranks 1,3 --depth 1 --period 50ms
assert_status 0 kappa watch trace --once --format json
assert_json out '[.locations[] | [.rank, .stack[].name]] == [[1, "MPI_Recv"], [3, "MPI_Barrier"]]'
assert_rejected "expected a list of ranks" kappa watch trace --ranks 3-1
if ((EUID == 0)); then
  chown 1 trace/kappa-records
  assert_rejected "only its owner" kappa watch trace --pause
  chown 0 trace/kappa-records
fi
kappa watch trace --format json >stream 2>ending &
watcher_pid=$!
until [[ -s stream ]]; do sleep 0.05; done
finish_recording
wait "$watcher_pid" || fail_test "the watcher failed"
assert_matches ending "has ended"
assert_rejected "has ended" kappa watch trace --once

echo "a deadlock, while it lasts and after the kill"
start_recording 3 deadlock
wait_for_sample '.deadlocks == [[0, 1]] and (.stuck | test("MPI_Finalize"))'
cycle="rank 0 waits in MPI_Recv at scenes.c:$(find_marked_line scenes.c first) .*rank 1 waits in MPI_Ssend at scenes.c:$(find_marked_line scenes.c second) "
assert_json sample ".stuck | test(\"$cycle\")"
sleep 0.3
kill -KILL -- "-$recorder_pid"
wait "$recorder_pid" 2>/dev/null || true
analyze_trace
assert_json report "any(.notes[]; .kind == \"stuck\" and (.message | test(\"$cycle\")))"

echo "no sample is torn under constant polling, and a watcher that stalls does no harm"
start_recording 2 busy --paused
wait_for_sample '[.locations[].stack[-1].name] | any(. == "MPI_Bcast" or . == "MPI_Barrier")'
kappa watch trace --format json --period 0 | head -n 40 >stream || true
jq -s '[.[].locations[].stack]' stream >stacks
assert_json stacks 'length == 80 and all(.[]; map(.name) | join("/") |
  test("^main(/goes_on(/.*)?|/flurry(/left(/MPI_Barrier)?|/right(/MPI_Bcast)?)?|/strcmp|/__strcmp.*)?$"))'
assert_json stacks 'all(.[]; map(.inclusive_s) | . == (sort | reverse))'
assert_json stacks 'all(.[][]; .exclusive_s >= 0 and .exclusive_s <= .inclusive_s + 1e-9 and .inclusive_s < 120)'
(($(du -sb trace | cut -f1) < 4 << 20)) || fail_test "a paused run fills the disk"
mkfifo unread
kappa watch trace --format json --period 0 1<>unread 2>/dev/null &
finish_recording
assert_event_count 0 '^ENTER .*"MPI_B'

echo "a paused and resumed run has the right waits, with messages across every edge"
start_recording 2 steps --paused
wait_for_sample '.paused and .locations[1].stack[-1].calls > 5'
for _ in 1 2; do
  assert_status 0 kappa watch trace --resume
  sleep 0.4
  assert_status 0 kappa watch trace --pause
  sleep 0.2
done
finish_recording
assert_event_count 4 '^MEASUREMENT_ON_OFF .*ON'
assert_no_anomalies
steps=$(grep -c '^MPI_IRECV ' events)
((steps > 5)) || fail_test "only $steps steps were recorded"
assert_wait_time late-sender "($steps * 0.02)" scenes.c "$(find_marked_line scenes.c steps)"
# A message that was matched with the wrong receive would seem to arrive before it was sent, or to be waited for.
assert_json report '[.waits["late-sender"].by_call_path[] | select(.call_path[-1] == "MPI_Recv").lost_s] | add < 0.01'

echo "a set window, within one long parallel region"
start_recording 1 team --window 1:1.5
wait_for_sample '.paused and .elapsed_s > 1.7'
assert_json sample ".locations[1].stack[0].name == \"!\$omp parallel @scenes.c:$(find_marked_line scenes.c team)\""
finish_recording
assert_no_anomalies
assert_event_count 2 '^THREAD_TEAM_BEGIN'
steps=$(grep -c '^ENTER .*"MPI_Bcast"' events)
((steps > 3 && steps < 40)) || fail_test "$steps steps of 20 ms in half a second"
assert_json report ".waits[\"omp-explicit-barrier\"].lost_s | . > $steps * 0.015 and . < 1"

echo "a process on a host without kappa record starts its own monitor, and a blocked call has its caller"
gcc -O1 -g -fopenmp -x c - -o remote <<<'#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
__attribute__((noipa)) int run_script(void) { return system("until [ -e stop ]; do sleep 0.05; done") + 1; }
int main(void) {
#pragma omp parallel num_threads(1)
  run_script();
  return waitpid(-1, NULL, __WALL | WNOHANG) != -1;
}'
rm -rf stop trace
# Without the local monitor and its registry, the process is in the same position as on another host.
cat >without_monitor <<'END'
kill -KILL "$(pgrep -P "$PPID" -x kappa-monitor)" && rm trace/kappa-records/*.registry && ./remote
END
timeout -k 5 120 kappa record -o trace -- sh without_monitor 2>recorder &
recorder_pid=$!
wait_for_sample '.locations[0] | .state == "waiting" and .stack[-1].name == "run_script"'
finish_recording
