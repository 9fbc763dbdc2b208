#!/usr/bin/env bash
# A program that binds its threads has the same cores with and without the recorder.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cores=(grep Cpus_allowed_list /proc/self/status)
OMP_PROC_BIND=true "$1/bin/kappa" record -o "$scratch/trace" -- "${cores[@]}" >"$scratch/recorded"
"${cores[@]}" | diff - "$scratch/recorded"
