#!/usr/bin/env bash
# cases_test.sh BUILD_DIRECTORY FILE: records FILE, runs `kappa fix --apply` on a copy, and checks that
# the copy is unchanged or still prints the text after "// Expected output: " in FILE.
# "// Options: " in FILE sets RANKS, FLAGS, ARGS (of the recorded run) or COMPARE_ARGS (of the
# checked runs), or their EXPECTED_STATUS, or exports a variable.
source_file=$(realpath "$2") name=$(basename "$2")
# shellcheck source=tests/support/setup.sh
source "$(dirname "$0")/../support/setup.sh"
kappa=$build/bin/kappa
export OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive

RANKS=2 FLAGS='' ARGS='' COMPARE_ARGS='' EXPECTED_STATUS=0
eval "$(sed -n 's|^// Options: ||p' "$source_file")"
expected=$(sed -n 's|^// Expected output: ||p' "$source_file")
read -ra flags <<<"$FLAGS"
read -ra recorded_arguments <<<"$ARGS"
read -ra checked_arguments <<<"${COMPARE_ARGS:-$ARGS}"

launcher=() compiler=(gcc)
if [[ $name == *.cpp ]]; then compiler=(g++); fi
if grep -q 'mpi\.h' "$source_file"; then
  launcher=(mpirun -np "$RANKS") compiler=(mpicc)
  if [[ $name == *.cpp ]]; then compiler=(mpicxx -DOMPI_SKIP_MPICXX); fi
fi
if grep -q 'pragma omp' "$source_file"; then flags+=(-fopenmp); fi

mkdir src
cp "$source_file" src

# fail_case MESSAGE: ends the test, and prints the patch that was applied.
fail_case() {
  echo "$name: $1"
  diff -u "$source_file" "src/$name" || true
  exit 1
}

# build_program OUTPUT
build_program() {
  "${compiler[@]}" -g -O1 "${flags[@]}" "src/$name" -o "$1" -lm ||
    fail_case "the $1 program does not compile"
}

# check_output PROGRAM
check_output() {
  local actual status=0
  actual=$(timeout -k 1 30 "${launcher[@]}" "./$1" "${checked_arguments[@]}" </dev/null) ||
    status=$?
  ((status == EXPECTED_STATUS)) || fail_case "the $1 program exited with status $status"
  [[ $actual == "$expected" ]] || fail_case "the $1 program printed '$actual', expected '$expected'"
}

build_program original
recorded_output=$(timeout -k 1 120 "$kappa" record -o trace -- "${launcher[@]}" ./original \
  "${recorded_arguments[@]}" </dev/null) || fail_case 'kappa record failed'
if [[ -n $COMPARE_ARGS ]]; then
  check_output original
elif [[ $recorded_output != "$expected" ]]; then
  fail_case "the recorded program printed '$recorded_output', expected '$expected'"
fi

"$kappa" fix trace --source src --apply || fail_case 'kappa fix failed'
if cmp -s "$source_file" "src/$name"; then exit 0; fi

last_directive=$(awk '/#pragma acc/ { line = NR } END { print line + 0 }' "src/$name")
if [[ $(head -n "$last_directive" "src/$name") =~ MPI_I?[sS]end ]]; then
  fail_case "a send moved above the OpenACC directive at line $last_directive"
fi
build_program patched
for _ in 1 2 3; do check_output patched; done
