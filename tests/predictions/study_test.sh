#!/usr/bin/env bash
# study_test.sh BUILD_DIRECTORY STUDY FINDING_TEXT ADDED_TEXT: runs STUDY at a tiny size, and checks what
# does not depend on the machine's speed. A finding must be at the last source line that contains
# FINDING_TEXT, and the change must add ADDED_TEXT.
study=$2 finding_text=$3 added_text=$4
if [[ -d $study ]]; then study=$(realpath "$study"); fi
# shellcheck source=tests/support/setup.sh
source "$(dirname "$0")/../support/setup.sh"

# case-studies/run places the ranks itself.
unset OMPI_MCA_hwloc_base_binding_policy OMPI_MCA_rmaps_base_oversubscribe OMPI_MCA_mpi_yield_when_idle
export OMP_WAIT_POLICY=passive
output_directory="$scratch/a study"

"$checkout/case-studies/run" -b "$build" -d "$output_directory" -r 1 -t "$study" | tee summary

line=$(cat "$output_directory"/before/*.c* | grep -nF "$finding_text" | tail -n 1 | cut -d: -f1)
assert_status 0 "$build/bin/kappa" analyze "$output_directory/trace" --source "$output_directory/before" \
  --format json -o report
grep -v '^[- ]' "$output_directory/change.diff" >added_lines

assert_json report "any(.findings[]; .source.line == $line)"
assert_status 0 grep -F "$added_text" added_lines
assert_matches summary '^check +passed'
assert_matches summary '^measured gain +-?[0-9.]+ ms'
