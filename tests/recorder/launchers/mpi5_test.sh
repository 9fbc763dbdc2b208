#!/usr/bin/env bash
# Open MPI 5, MPICH 5 and the standard ABI, with wrappers that were built for older versions.
# shellcheck source=tests/recorder/launchers/checks.sh
source "$(dirname "$0")/checks.sh"

build_site_library
for variant in openmpi5:mpicc:14 mpich5:mpicc:18 mpich5:mpicc_abi:18; do
  IFS=: read -r mpi compiler_name scenario_count <<<"$variant"
  echo "$mpi, $compiler_name"
  select_mpi "$mpi" "$compiler_name"
  check_exports
  check_waits "$scenario_count"
  check_threads
  build_lifecycle
  check_sessions session two-sessions session-in-world
  check_finalize_callback
  check_pcontrol
  check_wildcard_exchange
  assert_sum_recorded "${launcher[@]}" -n 2 kappa record -o trace --force -- ./lifecycle world
  check_routines
done
