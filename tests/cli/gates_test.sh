#!/usr/bin/env bash
# No budget passes on a trace that is incomplete, damaged, or missing a part of the program.
# shellcheck source=tests/support/setup.sh
source "$(dirname "$0")/../support/setup.sh"
export PATH=$build/bin:$PATH
programs=$checkout/tests/cli/programs
stored=$checkout/tests/cli/stored

# assert_budget_indeterminate TRACE CAUSE: the summary, diff and scaling begin with CAUSE, and budgets give 2.
assert_budget_indeterminate() {
  assert_status 0 kappa analyze "$1"
  sed -n 2,7p out | tr '\n' ' ' >opening
  assert_matches opening "^ *(The trace|Not observed).*$2"
  if grep -E 'Nothing to fix|efficiency is' out; then fail_test "the summary overstates"; fi
  assert_status 2 kappa analyze "$1" --max-lost 100 --format json -o saved.json
  assert_matches err "cannot be judged.*$2"
  assert_status 0 jq -e '.complete == false and .budgets[0].exceeded == null' saved.json
  assert_status 2 kappa diff "$reference/balanced" saved.json --max-slowdown 100000
  assert_matches err "$2"
  head -n 4 out | tr '\n' ' ' >opening
  assert_matches opening "^(The runs cannot be compared|Not all was observed).*$2"
  assert_status 0 kappa scaling saved.json "$reference/balanced"
  head -n 4 out | tr '\n' ' ' >opening
  assert_matches opening "$2"
}

echo "budgets are shares of working time"
assert_status 0 kappa analyze "$reference/late_sender" --max-lost 100 --format json -o whole.json
assert_status 0 jq -e '.complete and .trace.working_s < 0.9 * .trace.duration_s and
  (.budgets[0].lost_percent - 100 * ([.findings[].lost_s] | add) / (2 * .trace.working_s) | fabs) < 1e-6' \
  whole.json
jq '.trace.working_s *= 1.1' whole.json >slower.json
assert_status 1 kappa diff whole.json slower.json --max-slowdown 9
assert_matches out '10\.0% slower'
assert_matches out 'cannot tell a change from noise'
jq '.trace.duration_s *= 2' whole.json >slow_start.json
assert_status 0 kappa diff whole.json slow_start.json --max-slowdown 0

echo "several runs a side"
for factor in 0.99 1.00 1.01 1.19 1.20 1.21; do
  jq ".trace.working_s *= $factor" whole.json >"run-$factor.json"
done
assert_status 1 kappa diff --before run-0.99.json run-1.0*.json --after run-1.[12]*.json --max-slowdown 10
assert_matches out '20\.0% slower'
assert_matches out 'From 3 runs before and 3 after, the 95% interval is \+1[67]\.[0-9]% to \+2[23]\.[0-9]%'
assert_status 0 kappa diff run-0.99.json run-1.00.json --before run-1.01.json --format json
assert_status 0 jq -e '.slowdown_interval_percent | .[0] < 0 and .[1] > 0' <(cat out)
assert_rejected 'same run' kappa diff --before whole.json run-1.00.json --after slower.json
assert_rejected 'AFTER or --after' kappa diff whole.json

echo "reports of different focus"
assert_status 0 kappa analyze "$reference/late_sender" --region consume --format json -o part.json
assert_status 2 kappa diff whole.json part.json --max-slowdown 5
assert_matches out '^The runs cannot be compared\. The focus differs'
assert_status 0 kappa diff part.json part.json --max-slowdown 5
assert_status 2 kappa diff "$reference/late_sender" "$reference/late_sender" --time 0:0.3 --max-slowdown 5
assert_matches err 'as long in a slow run'

echo "reports that version 0.1.0 stored"
assert_status 0 kappa diff "$stored/late_sender.json" "$reference/late_sender" --max-slowdown 0.001
assert_matches out 'No finding changed'
assert_status 0 kappa scaling "$stored/late_sender.json" "$reference/blocked_sender_chain"
assert_matches out 'Speed-up +1\.00'
assert_status 2 kappa diff "$stored/late_sender.json" "$stored/crashed.json" --max-slowdown 5
assert_matches err 'did not finish MPI_Finalize'

echo "damaged files"
for damage in 'rm traces/1.evt' 'truncate -s 200 traces/1.evt' 'rm traces/1.def'; do
  rm -rf damaged
  cp -r "$reference/late_sender" damaged
  (cd damaged && $damage)
  assert_budget_indeterminate damaged damaged
done
assert_status 0 kappa analyze damaged --format csv
assert_matches err 'damaged'

[[ -e $build/lib/kappa/libkappa-record.so ]] || exit 0
gcc -g -fopenmp "$programs/team.c" -o team

echo "commands that fail"
assert_status 0 kappa run --trace fine --max-lost 100 -- ./team
assert_status 3 kappa run --trace failed --max-lost 100 -- ./team exit
assert_budget_indeterminate failed 'failed with status 3'
assert_status 0 kappa record -o piped -- sh -c './team abort | cat'
assert_budget_indeterminate piped 'killed or crashed'
assert_status 0 kappa record -o paused --paused -- ./team
assert_budget_indeterminate paused 'switched off'

echo "a script hides no status, and _exit(0) is no crash"
for ending in exit '_exit 3' 'quick_exit 3'; do
  assert_status 0 kappa record -o hidden --force -- sh -c "./team $ending | cat"
  assert_budget_indeterminate hidden 'team failed with status 3'
done
mkdir node_disk
assert_status 0 kappa record -o hidden --force --scratch node_disk -- sh -c './team exit | cat'
assert_budget_indeterminate hidden 'team failed with status 3'
for ending in '_exit 0' 'quick_exit 0' kill-child; do
  assert_status 0 kappa run --trace hidden --force --max-lost 100 -- sh -c "./team $ending; grep -q absent team; true"
done

echo "a child process that is killed or crashes"
for signal in 9 11; do
  assert_status 0 kappa record -o child --force -- ./team child $signal
  assert_budget_indeterminate child "child process of team was ended by +signal +$signal"
done

echo "OpenMP programs in sequence are separate jobs, and concurrent ones are ranks"
for command in './team; ./team' 'exec ./team exec'; do
  assert_status 0 kappa record -o sequence --force -- sh -c "$command"
  assert_budget_indeterminate sequence 'other jobs.*job-2'
  assert_status 0 jq -e '.trace.cpu_locations == 2 and all(.notes[]; .kind != "interrupted-run")' saved.json
  assert_status 0 kappa analyze sequence/job-2 --max-lost 100
done
assert_status 0 kappa run --trace concurrent --max-lost 100 -- \
  sh -c './team hold & until [ -e started ]; do sleep 0.01; done; ./team; touch stop; wait'
assert_matches out '2 ranks'

echo "a script hides the crash of its second program"
assert_status 0 kappa record -o second -- sh -c './team; ./team abort; true'
assert_budget_indeterminate second 'killed or crashed'
assert_status 0 kappa record -o early -- sh -c './team; ./team abort-early; true'
assert_budget_indeterminate early 'team was killed or crashed'

echo "a threaded launcher that ends with _exit(), and serial utilities, are no jobs"
gcc -pthread -x c - -o driver <<<'#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
void *run_command(void *command) { return (void *)(long)system(command); }
int main(int argc, char **argv) {
  pthread_t thread;
  pthread_create(&thread, NULL, run_command, argv[1]);
  _exit(pthread_join(thread, NULL));
}'
assert_status 0 kappa run --trace driven --max-lost 100 -- sh -c 'ls | cat; ./driver ./team; sleep 0.1'
[[ ! -e driven/job-2 ]] || fail_test "a helper has an archive"
assert_status 0 kappa record -o threaded -- sh -c './team; ./driver "sleep 0.5"'
assert_status 2 kappa analyze threaded --max-lost 100
assert_matches err 'other jobs.*job-2'

echo "a GPU runtime that the program loads, and one that only MPI loads"
gcc -shared -x c - -o libcudart.so.12 -Wl,-soname,libcudart.so.12 <<<'int cudaFree() { return 0; }'
# shellcheck disable=SC2016 # the loader expands $ORIGIN
gcc -shared -x c - -x none -o libuct_cuda.so -Wl,--no-as-needed,-rpath,'$ORIGIN' ./libcudart.so.12 <<<''
assert_status 0 kappa record -o gpu -- ./team load ./libcudart.so.12
assert_budget_indeterminate gpu 'GPU.*libcudart'
assert_status 0 kappa run --trace transport --max-lost 100 -- ./team load ./libuct_cuda.so

can_record_mpi || exit 0
mpicc -g "$programs/barriers.c" -o barriers
two_ranks=(timeout 120 mpirun -np 2)

echo "a budget covers the rules that refine its rule"
assert_status 0 kappa record -o good -- "${two_ranks[@]}" ./barriers 0 30
assert_status 1 kappa analyze good --max-lost load-imbalance=5
assert_matches out 'shifting-imbalance'
assert_status 0 kappa analyze good --max-lost late-sender=5

echo "the program's own time before MPI_Init is working time"
assert_status 0 kappa record -o prepared -- "${two_ranks[@]}" ./barriers 0 30 prepare
assert_status 1 kappa diff good prepared --max-slowdown 30

echo "a script runs another program after an MPI job"
first_job="${two_ranks[*]} ./barriers 0 30"
assert_status 0 kappa record -o two_jobs -- sh -c "$first_job; ${two_ranks[*]} ./barriers 0 1 abort; true"
assert_budget_indeterminate two_jobs 'did not finish MPI_Finalize'
assert_status 0 kappa record -o mixed -- sh -c "$first_job; rm -f stop; (sleep 0.5; touch stop) & ./team hold"
assert_budget_indeterminate mixed 'other jobs.*job-2'
assert_status 0 kappa analyze mixed/job-2 --max-lost 100
assert_matches out '1 rank, 2 threads'

echo "MPI runs that end early"
assert_status 134 kappa record -o crashed -- "${two_ranks[@]}" ./barriers 0 1 abort
assert_budget_indeterminate crashed 'did not finish MPI_Finalize'
assert_status 0 kappa record -o limited --max-size 2M -- "${two_ranks[@]}" ./barriers 300000 1
assert_budget_indeterminate limited 'max-size'
assert_status 3 "${two_ranks[@]}" kappa record -o inside -- ./barriers 0 1 fail
assert_status 2 kappa analyze inside --max-lost 100
cp limited/traces/1.evt good/traces/1.evt
assert_status 2 kappa analyze good --max-lost 100
assert_matches err 'damaged'
