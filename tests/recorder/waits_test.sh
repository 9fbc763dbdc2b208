#!/usr/bin/env bash
# MPI waits that need the recorder's help: polling loops, and the eager limit.
# shellcheck source=tests/recorder/checks.sh
source "$(dirname "$0")/checks.sh"

mpicc -O1 -g "$programs/polling_loops.c" -o polling
for action in spin sleep yield; do
  echo "a polling loop is a wait: $action"
  record_trace -- mpirun -np 2 ./polling "$action"
  analyze_trace
  assert_wait_time late-sender 0.3 polling_loops.c "$(find_marked_line polling_loops.c poll)"
done
echo "so is one whose polls yield the core to another process"
core=$(taskset -cp $$ | grep -oE '[0-9]+$')
timeout 60 taskset -c "$core" sh -c 'while :; do :; done' &
competitor=$!
record_trace -- mpirun -np 2 taskset -c "$core" ./polling spin
kill "$competitor"
analyze_trace
assert_json report '.waits["late-sender"].lost_s > 0.15'
echo "a polling loop that computes is no wait"
OMPI_MCA_mpi_yield_when_idle=0 record_trace -- mpirun -np 2 ./polling compute
assert_matches events '^ENTER .*"compute_slice"'
analyze_trace
assert_json report '(.waits["late-sender"].lost_s // 0) < 0.05 and all(.findings[]; .rule != "polling" or .minor)'

mpicc -O1 -g "$programs/window_polling.c" -o window_polling
for mode in sync:sleep fetch:sleep get:sleep spin:spin; do
  echo "a loop that polls a window loses time: ${mode%:*}"
  record_trace -- mpirun -np 2 ./window_polling "${mode%:*}"
  analyze_trace
  assert_json report "any(.findings[]; .rule == \"window-polling\" and .lost_s > 0.12 and .ranks == [0] and
    .source.line == $(find_marked_line window_polling.c "${mode#*:}"))"
done
echo "a loop that updates a window does not poll, and the verdict states its sleeps"
record_trace -- mpirun -np 2 ./window_polling counter
analyze_trace
assert_json report 'all(.findings[]; .rule != "window-polling") and
  (.verdict | any(test("asleep or blocked")) and all(test("Nothing to fix") | not))'
echo "a wait for a one-sided request is explained"
record_trace -- mpirun -np 2 ./window_polling request
assert_event_count 8000 '^RMA_OP_COMPLETE_NON_BLOCKING'
analyze_trace
assert_json report 'all(.findings[]; .rule != "unexplained") and all(.notes[]; .kind != "unexplained-time")'

# check_gain FILTER COMMAND...: FILTER holds for the predicted gain of a faster produce().
check_gain() {
  echo "the eager limit: ${*:2}"
  # On a busy machine, polls that yield the core would outlast the recorder's probe.
  OMPI_MCA_mpi_yield_when_idle=0 record_trace -- "${@:2}"
  assert_status 0 kappa analyze trace --what-if produce=4x --format json
  assert_json out ".what_if[0].predicted_gain_s | $1"
}
mpicc -O0 -g "$programs/eager_limit.c" -o eager
check_gain '. < 0.2' mpirun -np 2 ./eager 2048
OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo check_gain '. > 0.2' mpirun -np 2 ./eager 16384

echo "a job with an unrecorded rank is not probed"
assert_status 0 timeout 60 kappa record -o trace --force -- mpirun -np 1 ./eager 8 : -np 1 env -u KAPPA_RECORD_SETTINGS ./eager 8
otf2-print -I trace/traces.otf2 >anchor
! grep -q EAGER_LIMIT anchor || fail_test "the archive has an eager limit"

echo "a short sleep before MPI_Init is not blocked working time, and a long one is"
for sleep_case in 2000:false 200000:true; do
  mpicc -g -include mpi.h -include unistd.h -x c - -o early_sleep \
    <<<"int main(void) { usleep(${sleep_case%:*}); MPI_Init(0, 0); return MPI_Finalize(); }"
  record_trace -- mpirun -np 1 ./early_sleep
  analyze_trace
  assert_json report "any(.notes[]; .kind == \"blocked-time\") == ${sleep_case#*:}"
done
