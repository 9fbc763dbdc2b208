#!/usr/bin/env bash
# A Slurm cluster of one node. Its network namespace has only a loopback interface.
# shellcheck source=tests/recorder/launchers/checks.sh
source "$(dirname "$0")/checks.sh"

hostname localhost
ip address add 127.0.0.2/8 dev lo # getaddrinfo takes a host with only 127.0.0.1 to have no IPv4
state_directory=$(mktemp -d)
export SLURM_CONF=$state_directory/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation=$state_directory
SlurmdSpoolDir=$state_directory
SlurmctldPidFile=$state_directory/slurmctld.pid
SlurmdPidFile=$state_directory/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=2000
PartitionName=main Nodes=localhost Default=YES State=UP
END
trap 'stop_jobs; rm -rf "$state_directory"' EXIT
slurmctld -D >"$state_directory/slurmctld.log" 2>&1 &
slurmd -D >"$state_directory/slurmd.log" 2>&1 &
assert_status 0 timeout 60 srun true

build_site_library
for variant in mpich5:pmi2 openmpi5:pmix debian:pmix; do
  echo "${variant%:*} under srun --mpi=${variant#*:}"
  select_mpi "${variant%:*}"
  [[ $variant != debian:* ]] || compiler=(mpicc.openmpi)
  launcher=(srun "--mpi=${variant#*:}")
  build_lifecycle
  record_sum "${launcher[@]}" -n 2 ./lifecycle world
  assert_sum_recorded "${launcher[@]}" -n 2 kappa record -o trace --force -- ./lifecycle world
done

echo "options that choose the variables of the tasks"
record_with_site_library "${launcher[@]}" --export=ALL,LD_PRELOAD=./libsite.so -n 2 ./lifecycle world
record_sum "${launcher[@]}" --export=HOME,OMPI_MCA_btl,OMPI_MCA_pml -n 2 ./lifecycle world
SLURM_EXPORT_ENV=NONE record_sum "${launcher[@]}" -n 2 ./lifecycle world
assert_status 2 kappa record -o trace2 -- srun echo --export csv
assert_matches out '^--export csv$'

echo "kappa record in a script that each task runs"
assert_sum_recorded "${launcher[@]}" -n 2 sh -c 'kappa record -o trace --force -- ./lifecycle world; :'

echo "the analysis gives one report, whether or not srun can start Kappa's MPI"
for plugin in none pmi2 pmix; do
  assert_status 0 timeout 60 srun --mpi=$plugin -n 2 kappa analyze trace --format json
  cmp out report || fail_test "the report differs under --mpi=$plugin"
done

echo "commands in one task of a step"
printf '%s\n' 'mpirun.openmpi -n 2 ./lifecycle world' >job.sh
commands='kappa record -o trace --force -- sh job.sh && kappa analyze trace --format json -o step.json'
assert_step_report() {
  assert_json step.json '.trace.ranks == 2 and .waits["wait-at-nxn"].lost_s > 0.02'
  rm step.json
}
assert_status 0 timeout 60 srun --mpi=pmix -n 2 bash -c "[ \$SLURM_PROCID != 0 ] || { $commands; }"
assert_step_report
assert_status 0 timeout 60 srun -n 2 bash -c "[ \$SLURM_PROCID != 1 ] || { $commands; }"
assert_step_report
assert_status 0 timeout 60 script -qec 'srun -n 2 --pty bash --norc' /dev/null <<<"$commands; exit"
assert_step_report

echo "the tasks on a node share its memory"
# A table goes to TMPDIR only if it exceeds the limit, and that fails if there is no such directory.
mpicc.openmpi -O2 -g -fopenmp "$programs/mpi_threads.c" -o threads
assert_status 0 kappa record -o trace --force -- mpirun.openmpi -n 1 ./threads
analyze_in_step() { salloc --mem=48 -n 4 srun -n "$1" env TMPDIR="$PWD/missing" kappa analyze trace; }
assert_status 0 analyze_in_step 1
assert_status 2 analyze_in_step 4
assert_matches err "does not fit in memory"
