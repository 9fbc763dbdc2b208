# shellcheck shell=bash
# Checks on whether a recorded program in src/ gets a patch. The test's argument is the build directory.
# shellcheck source=tests/support/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/setup.sh"
can_record_mpi || exit 77
kappa=$build/bin/kappa
hint_id=hoist-send
mkdir src
cp "$checkout/tests/source-mapper/programs/late_send.c" src/main.c

# write_limit CONDITION: limit() writes the buffer if the preprocessor CONDITION holds.
write_limit() {
  printf 'static void limit(double *u) {\n#if %s\n  WRITES(u);\n#endif\n  (void)u;\n}\n' "$1" >src/limit.h
}

# record_program COMPILER_ARGUMENT...: builds ./app and records it in trace/.
record_program() {
  rm -rf trace
  assert_status 0 mpicc -g "$@" -o app
  assert_status 0 "$kappa" record -o trace -- mpirun -np 2 ./app
}

# get_hints [OPTION]...: writes the hints called $hint_id to the file `hints`.
get_hints() {
  assert_status 0 "$kappa" analyze trace --source src --format json "$@"
  jq --arg id "$hint_id" '[.findings[].hints[] | select(.id == $id)]' out >hints
  mv hints out
}

# assert_patched [OPTION]...
assert_patched() {
  get_hints "$@"
  jq -e 'any(.patch != null)' out >/dev/null || fail_test "expected a patch"
}

# assert_blocked PATTERN [OPTION]...: no patch, for a reason that matches PATTERN.
assert_blocked() {
  get_hints "${@:2}"
  jq -e 'all(.patch == null)' out >/dev/null || fail_test "expected no patch"
  assert_matches out "$1"
}
