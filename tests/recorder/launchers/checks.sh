# shellcheck shell=bash
# Helpers for the suites of scripts/test-launchers. Each runs in new network and UTS namespaces.
# shellcheck source=tests/recorder/mpi_checks.sh
source "$(dirname "${BASH_SOURCE[0]}")/../mpi_checks.sh"

[[ $(ip -o link | wc -l) == 1 ]] || fail_test "run this through scripts/test-launchers"
ip link set lo up
export OMPI_CC=gcc MPICH_CC=gcc
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

# select_mpi NAME [COMPILER]: one of the MPIs that scripts/test-launchers has installed.
select_mpi() {
  local prefix=$KAPPA_MPI_DIR/$1
  compiler=("$prefix/bin/${2:-mpicc}" "-Wl,-rpath,$prefix/lib")
  launcher=("$prefix/bin/mpiexec")
}
