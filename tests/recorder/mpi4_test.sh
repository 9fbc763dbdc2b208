#!/usr/bin/env bash
# The routines of MPI 4, and the ways in which a program starts and stops MPI.
# shellcheck source=tests/recorder/mpi_checks.sh
source "$(dirname "$0")/mpi_checks.sh"

for mpi in openmpi mpich; do
  compiler=("mpicc.$mpi")
  launcher=("mpirun.$mpi")
  echo "$mpi: the exported routines"
  check_exports
  echo "$mpi: waits in each kind of operation"
  check_waits "$([[ $mpi == mpich ]] && echo 18 || echo 10)"
  build_lifecycle
  echo "$mpi: a callback that communicates inside MPI_Finalize"
  check_finalize_callback
done

echo "mpich: sessions, MPI_Pcontrol, and MPI_Isendrecv with wildcards"
check_sessions session two-sessions session-in-world
check_pcontrol
check_wildcard_exchange

echo "openmpi: requests of several threads"
compiler=(mpicc.openmpi)
launcher=(mpirun.openmpi)
check_threads
