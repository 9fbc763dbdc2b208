#!/usr/bin/env bash
# shellcheck source=tests/support/setup.sh
source "$(dirname "$0")/../support/setup.sh"
kappa() { "$build/bin/kappa" "$@"; }
late_sender_trace=$reference/late_sender

# Usage and unusable input.
assert_status 0 kappa --version
assert_matches out '^kappa [0-9]+\.[0-9]+\.[0-9]+$'
assert_status 0 kappa analyze --help
assert_matches out '--max-lost'
assert_rejected 'no command' kappa analyz
assert_rejected 'not one of text, json' kappa analyze "$late_sender_trace" --format yaml
assert_rejected 'missing\.otf2' kappa analyze missing.otf2
assert_rejected 'cannot write' kappa analyze "$late_sender_trace" -o no/such/directory/report.txt

# The report goes to standard output or to -o, and a failure leaves the old file.
assert_status 0 kappa analyze "$late_sender_trace"
assert_matches out 'late_sender\.c:24'
assert_empty err
grep -q $'\e' out && fail_test "colour in a pipe"
mv out printed
assert_status 0 kappa analyze "$late_sender_trace" -o report.txt
assert_empty out
assert_rejected 'missing' kappa analyze missing.otf2 -o report.txt
assert_status 0 cmp printed report.txt
assert_status 0 kappa analyze "$reference/balanced"
assert_matches out 'Nothing to fix'
assert_matches out 'Checked against [0-9]+ rules'

# Budgets.
assert_status 0 kappa analyze "$late_sender_trace" --max-lost 50
assert_status 1 kappa analyze "$late_sender_trace" --max-lost 5% --format json
assert_matches out '"exceeded": ?true'
assert_matches err 'over the budget of 5%'
assert_status 0 kappa analyze "$late_sender_trace" --max-lost late-receiver=1
assert_status 1 kappa analyze "$late_sender_trace" --max-lost 50 --max-lost late-sender=1
assert_rejected 'late-sendr' kappa analyze "$late_sender_trace" --max-lost late-sendr=1
assert_rejected 'expected a non-negative number' kappa analyze "$late_sender_trace" --max-lost 2,5

# Accepted findings, in a file as Windows saves it.
printf '\xef\xbb\xbf[[accept]]\r\nfunction = "consume"\r\nreason = "waits by design"\r\n' >ok.toml
assert_status 0 kappa analyze "$late_sender_trace" --max-lost late-sender=1 --accept ok.toml
assert_matches out 'accepted +waits by design'
printf '[[accept]]\nfuncton = "consume"\n' >bad.toml
assert_rejected "bad.toml:2: 'functon'" kappa analyze "$late_sender_trace" --accept bad.toml
printf '[[accept]]\nreason = "all"\n' >bad.toml
assert_rejected 'accept everything' kappa analyze "$late_sender_trace" --accept bad.toml

# Comparisons. A saved report stands for its trace.
assert_status 0 kappa analyze "$late_sender_trace" --format json -o saved
assert_status 0 kappa diff saved "$late_sender_trace" --max-slowdown 0
assert_matches out 'No finding changed'
assert_status 0 kappa diff <(cat saved) "$reference/balanced" --format markdown
assert_matches out '^\| went .*late\\_sender\.c:24'
sed -E 's/"working_s": [0-9.e-]+/"working_s": 100/' saved >slower.json
assert_status 1 kappa diff saved slower.json --max-slowdown 10 --format json
assert_matches out '"exceeded": true'
assert_status 0 kappa diff slower.json saved --max-slowdown 10
head -c 300 saved >cut.json
assert_rejected 'cut\.json: invalid JSON report' kappa diff cut.json saved
assert_rejected 'focus' kappa diff saved "$late_sender_trace" --region main
assert_status 0 kappa scaling --weak "$reference/blocked_sender_chain" saved
assert_matches out '2 ranks +4 ranks'
assert_rejected 'two or more' kappa scaling saved

# Exports.
assert_status 0 kappa export "$late_sender_trace" --format paraver -o run.prv
(($(grep -c '^3:' run.prv) == 5)) || fail_test "the five messages are not there"
assert_matches run.pcf ' MPI_Recv$'
assert_matches run.row '^rank 1$'
assert_status 0 kappa export "$late_sender_trace" --format perfetto -o run.pftrace
assert_matches run.pftrace 'wait: late-sender'

# The job in docs/ci.md. The demo loses time, and is far slower than this baseline.
if can_record_mpi; then
  copy_short_demo
  awk '/^```/ { inside = /sh$/; next } inside' "$checkout/docs/ci.md" >job.sh
  assert_status 0 env PATH="$build/bin:$PATH" MAX_LOST=100 sh job.sh
  assert_matches kappa.sarif '"uri": "climate.c"'
  sed -E 's/"working_s": [0-9.e-]+/"working_s": 0.001/' kappa.json >baseline.json
  rm -r trace
  assert_status 1 env PATH="$build/bin:$PATH" MAX_LOST=100 sh job.sh
  assert_matches kappa.md 'over the budget of 5%'
fi
