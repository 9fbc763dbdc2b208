#!/usr/bin/env bash
# Jobs on two hosts. The second is a set of namespaces with its own name, address and monotonic clock.
# shellcheck source=tests/recorder/launchers/checks.sh
source "$(dirname "$0")/checks.sh"

hostname first
unshare --net --uts --time --monotonic 86400 --fork --kill-child sh -c 'hostname second; echo $$ >second.pid; exec sleep 600' 2>/dev/null &
until [[ -s second.pid ]]; do sleep 0.05; done
second_pid=$(<second.pid)
ip link add name link0 type veth peer name link0 netns "$second_pid"
ip address add 192.0.2.1/24 dev link0
ip link set link0 up
nsenter -t "$second_pid" -n sh -c 'ip address add 192.0.2.2/24 dev link0; ip link set link0 up; ip link set lo up'

# Like ssh, it runs a command line on the second host with none of the caller's variables.
agent_directory=$(mktemp -d)
trap 'kill -KILL "$second_pid"; rm -rf "$agent_directory"; stop_jobs' EXIT
cat >"$agent_directory/agent" <<END
#!/bin/sh
while [ "\${1#-}" != "\$1" ]; do shift; done
shift
exec env -i PATH=/usr/bin:/bin HOME="$HOME" nsenter -t $second_pid --net --uts --time sh -c "\$*"
END
chmod +x "$agent_directory/agent"
export OMPI_MCA_btl=self,tcp OMPI_MCA_oob_tcp_if_include=192.0.2.0/24 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=link0

assert_two_hosts() {
  otf2-print -G trace/traces.otf2 >definitions
  assert_matches definitions 'SYSTEM_TREE_NODE .*"second"'
  # The hosts share the date, so only the measured offsets show that the clocks were compared twice.
  otf2-print -C trace/traces.otf2 >out
  (($(grep -E '^CLOCK_OFFSET' out | grep -oE 'Offset: -86[34][0-9]+' | sort -u | wc -l) == 2)) ||
    fail_test "expected two different clock offsets of about a day"
}

check_open_mpi() {
  build_lifecycle
  record_sum "${launcher[@]}" -n 2 ./lifecycle finalize-callback
  assert_two_hosts
  record_with_site_library "${launcher[@]}" -n 2 -x LD_PRELOAD=./libsite.so ./lifecycle world
  LD_PRELOAD=./libsite.so record_with_site_library "${launcher[@]}" -n 2 -x LD_PRELOAD ./lifecycle world
  record_with_site_library "${launcher[@]}" --mca mca_base_env_list LD_PRELOAD=./libsite.so -n 2 ./lifecycle world
  record_sum "${launcher[@]}" -n 1 ./lifecycle world : -n 1 ./lifecycle world
}

build_site_library
echo "Open MPI 5"
select_mpi openmpi5
launcher+=(--prefix "$KAPPA_MPI_DIR/openmpi5" --prtemca plm_ssh_agent "$agent_directory/agent" --hostfile hosts --map-by node)
printf '%s slots=1\n' 192.0.2.1 192.0.2.2 >hosts
check_open_mpi
record_sum "${launcher[@]}" -n 2 ./lifecycle session

echo "Open MPI 4"
compiler=(mpicc.openmpi)
launcher=(mpirun.openmpi --mca plm_rsh_agent "$agent_directory/agent" --hostfile hosts --map-by node)
check_open_mpi

echo "MPICH 5"
select_mpi mpich5
launcher+=(-launcher ssh -launcher-exec "$agent_directory/agent" -iface link0 -hosts "192.0.2.1,192.0.2.2")
build_lifecycle
record_sum "${launcher[@]}" -n 2 ./lifecycle finalize-callback
assert_two_hosts
record_with_site_library "${launcher[@]}" -genv LD_PRELOAD ./libsite.so -n 2 ./lifecycle world
record_sum "${launcher[@]}" -genvlist MPIR_CVAR_CH4_NETMOD,FI_PROVIDER,FI_TCP_IFACE -n 2 ./lifecycle world
