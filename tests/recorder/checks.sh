# shellcheck shell=bash disable=SC2034
# Helpers for the tests of `kappa record` and `kappa watch`.
# shellcheck source=tests/support/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/setup.sh"

programs=$checkout/tests/recorder/programs
export PATH=$build/bin:$PATH OMP_NUM_THREADS=4 OMP_WAIT_POLICY=passive KMP_BLOCKTIME=0
export UCX_TLS=self,sm
touch out err

# Ends the test's background jobs, even after a failure, and removes its directory.
stop_jobs() {
  local job
  for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
  wait
  rm -rf "$scratch"
}
trap stop_jobs EXIT

# find_marked_line FILE MARK: prints the number of the line of programs/FILE that contains @MARK.
find_marked_line() { grep -nE "@$2( |$)" "$programs/$1" | cut -d: -f1; }

# Validates the archive in `trace`, and writes its events to `events`, one a line with its attributes.
list_events() {
  otf2-print -Werror trace/traces.otf2 >printed 2>err || fail_test "otf2-print rejects the archive"
  assert_empty err
  tr -s ' ' <printed | sed -z 's/\n *ADDITIONAL ATTRIBUTES://g' >events
}

# record_trace ARGUMENT...: runs `kappa record` into `trace`, and calls list_events.
# The exit status must be $expected_status, by default 0.
record_trace() {
  assert_status "${expected_status:-0}" timeout 120 kappa record -o trace --force "$@"
  list_events
}

# assert_output_unchanged COMMAND...: COMMAND has the same output and status when it is recorded.
assert_output_unchanged() {
  assert_status "${expected_status:-0}" timeout 120 "$@"
  cp out plain
  record_trace -- "$@"
  cmp plain out || fail_test "the output differs"
}

# assert_event_count COUNT PATTERN: exactly COUNT lines of `events` match PATTERN.
assert_event_count() {
  local count
  count=$(grep -cE -- "$2" events || true)
  ((count == $1)) || fail_test "expected $1 events that match $2, got $count"
}

# assert_entered_from REGION FILE MARK: REGION is entered from the line of FILE with @MARK.
assert_entered_from() { assert_matches events "^ENTER .*Region: \"$1\" .*/$2:$(find_marked_line "$2" "$3")\""; }

# Writes the JSON report of `trace` to `report`.
analyze_trace() {
  assert_status 0 kappa analyze trace --format json
  cp out report
}

# `report` has no note on unmatched messages, unclosed regions or clock violations.
assert_no_anomalies() {
  assert_json report '[.notes[].kind | select(test("unmatched|incomplete|never|order|undefined|violation"))] == []'
}

# assert_wait_time KIND SECONDS FILE LINE [CERTAINTY]: about SECONDS are lost in waits of KIND,
# most of them at FILE:LINE.
# Sleeps are exact only on an idle machine, hence the wide bounds.
assert_wait_time() {
  assert_json report ".waits[\"$1\"].lost_s | . > $2 * 0.5 and . < $2 * 2 + 0.3"
  assert_json report "any(.findings[]; .lost_s > $2 * 0.4 and .source.line == $4 and
    (.source.file | endswith(\"$3\")) and .source.certainty == \"${5:-recorded}\")"
}

compile_with_clang_openmp() {
  local header
  header=$(find /usr/lib/llvm-*/lib/clang -name omp-tools.h | sort | tail -n 1)
  clang-22 -fopenmp -idirafter "$(dirname "$header")" -L"${header%%/clang/*}" "$@"
}
