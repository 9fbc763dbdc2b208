#!/usr/bin/env bash
# Runs that crash, are killed or exhaust their disk space, and the protection of the user's files.
# shellcheck source=tests/recorder/checks.sh
source "$(dirname "$0")/checks.sh"

mpicc -O2 -g -fopenmp "$programs/scenes.c" -o scenes
assert_interrupted() { assert_json report "any(.notes[]; .kind == \"interrupted-run\" and (.message | test(\"$1\")))"; }

echo "a rank that is killed, with the records on the node's own disk"
mkdir local
expected_status=137 record_trace --scratch local -- mpirun -np 2 ./scenes crash
analyze_trace
assert_interrupted "did not finish"
[[ -z $(ls local) ]] || fail_test "records are left on the node"

echo "the same inside the launcher"
assert_status 137 timeout 60 mpirun -np 2 kappa record -o trace --force -- ./scenes crash
analyze_trace
assert_json report '.trace.ranks == 2'
assert_interrupted "did not finish"

echo "kappa itself is killed along with the program"
gcc -O2 -g -fopenmp -x c - -o endless <<<'#include <unistd.h>
int main() { for (;;) {
#pragma omp parallel
usleep(10000); } }'
rm -r trace
timeout -s KILL 60 kappa record -o trace -- ./endless &
group=$!
until kappa watch trace --once >out 2>err && grep -q parallel out; do sleep 0.1; done
assert_rejected "still being recorded" kappa analyze trace
assert_rejected "another run" kappa record -o trace --force -- true
kill -KILL -- "-$group"
wait "$group" || true
flock trace/kappa-records/0.settings true # until the killed kappa has exited too
analyze_trace
assert_json report '.trace.locations == 4'
assert_interrupted "killed"
list_events

echo "a size limit stops the recording, not the program"
record_trace --max-size 300K -- mpirun -np 2 ./scenes flood
(($(du -sb trace | cut -f1) < 300 << 10)) || fail_test "the trace is too large"
analyze_trace
assert_no_anomalies
assert_interrupted "max-size"

echo "so does a file that cannot grow"
rm -r trace
assert_status 0 kappa record -o trace -- bash -c 'ulimit -f 1000; OMPI_MCA_btl=self PMIX_MCA_gds=hash mpirun -np 1 ./scenes flood'
analyze_trace
assert_interrupted "disk was full"

echo "a trace is never overwritten unasked, follows the umask and holds no environment"
assert_rejected "already holds a trace" kappa record -o trace -- touch ran
[[ ! -e ran ]] || fail_test "the command ran"
echo mine >trace/notes
touch stop
umask 077
SECRET_FOR_TEST=hunter2 record_trace --scratch local -- mpirun -np 2 ./scenes steps
assert_matches trace/notes mine
[[ -z $(find trace/traces* -perm /077) ]] || fail_test "others may read the trace"
! grep -rq hunter2 trace || fail_test "the environment is in the trace"

echo "two jobs in one script"
record_trace -- sh -c 'mpirun -np 2 ./scenes steps; ls >/dev/null; mpirun -np 1 ./scenes none'
[[ -f trace/job-2/traces.otf2 ]] || fail_test "the second job is lost"

echo "the messages that compare the hosts' clocks are not in the trace"
cat >bare <<'END'
#!/bin/sh
OMPI_COMM_WORLD_LOCAL_SIZE=1 exec "$@"
END
chmod +x bare
record_trace -- mpirun -np 2 ./bare ./scenes steps
assert_event_count 6 '^MPI_SEND '
analyze_trace
assert_no_anomalies

echo "nor are they sent where a rank is not recorded"
record_trace -- mpirun -np 1 ./bare ./scenes steps : -np 1 env -u LD_PRELOAD ./bare ./scenes steps
analyze_trace
assert_interrupted "rank 1 left no records"

echo "the user's own way of passing variables to ranks still works"
record_with_launcher_options() { assert_status 0 kappa record -o trace --force -- mpirun "$@" -np 1 sh -c 'printenv MINE; ./scenes none'; }
record_with_launcher_options -x MINE=first
assert_matches out first
record_with_launcher_options --mca mca_base_env_list MINE=second
assert_matches out second
OMPI_MCA_mca_base_env_list=MINE=third record_with_launcher_options
assert_matches out third

echo "commands that cannot be recorded"
assert_status 127 kappa record -o none -- ./missing
assert_matches err "cannot run ./missing"
assert_status 3 kappa record -o none -- sh -c 'exit 3'
assert_status 2 kappa record -o none -- sh -c 'exit 0'
assert_matches err "nothing was recorded"
[[ ! -e none ]] || fail_test "an empty directory is left"
assert_rejected "does not end after" kappa record --window 5:2 -- true
assert_rejected "cannot keep records" kappa record --scratch missing -- true
