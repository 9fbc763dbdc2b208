# shellcheck shell=bash
# The assertions of the shell tests. They use the files `out` and `err` in the current directory.

# fail_test MESSAGE: ends the test, and prints the failing line and the last command's output.
fail_test() {
  echo "FAILED at line ${BASH_LINENO[-2]}: $*"
  tail -n 40 out err
  exit 1
}

# assert_status STATUS COMMAND...: runs COMMAND, with its output in `out` and its errors in `err`.
assert_status() {
  local status=0
  "${@:2}" >out 2>err || status=$?
  ((status == $1)) || fail_test "expected status $1, got $status from ${*:2}"
}

# assert_matches FILE PATTERN: a line of FILE matches the extended regular expression PATTERN.
assert_matches() { grep -qE -- "$2" "$1" || fail_test "no line of $1 matches $2"; }

# assert_empty FILE
assert_empty() { [[ ! -s $1 ]] || fail_test "$1 is not empty"; }

# assert_rejected PATTERN COMMAND...: COMMAND exits with status 2, prints no output, and prints one
# error line, which matches PATTERN.
assert_rejected() {
  assert_status 2 "${@:2}"
  assert_matches err "$1"
  assert_empty out
  (($(wc -l <err) == 1)) || fail_test "expected one error line, got $(wc -l <err)"
}

# assert_json FILE FILTER: the jq FILTER is true for FILE.
assert_json() {
  if jq -e "$2" "$1" >/dev/null; then return; fi
  local excerpt
  excerpt=$(jq -c 'del(.profile)? // .' "$1" | cut -c1-4000) || true
  echo "$excerpt" >err
  : >out
  fail_test "$1 does not satisfy $2"
}
