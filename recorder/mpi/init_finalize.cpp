#include "recorder/mpi/init_finalize.h"

#include <optional>

#include "recorder/format/launch_environment.h"
#include "recorder/mpi/eager_limit.h"
#include "recorder/mpi/rank_registry.h"

namespace kappa::recorder {

namespace {

// The recorder compares clocks only in a job on several hosts. The thread is busy then,
// so its messages pass through the wrappers unrecorded.
MPI_Comm host_leaders = MPI_COMM_NULL;

void choose_host_leaders(int rank) {
  MPI_Comm host = MPI_COMM_NULL;
  int local_rank = 0;
  PMPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host);
  PMPI_Comm_rank(host, &local_rank);
  PMPI_Comm_free(&host);
  PMPI_Comm_split(MPI_COMM_WORLD, local_rank == 0 ? 0 : MPI_UNDEFINED, rank, &host_leaders);
}

/// Estimates `offset` to the clock of rank 0 from the shortest of several round trips. Collective
/// over `host_leaders`.
void measure_clock_offset(ClockOffset& offset) {
  if (host_leaders == MPI_COMM_NULL) return;
  constexpr int round_count = 20;
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(host_leaders, &rank);
  PMPI_Comm_size(host_leaders, &size);
  if (rank == 0) {
    offset = {get_steady_ns(), 0};
    for (int round = round_count; round < size * round_count; ++round) {
      PMPI_Recv(nullptr, 0, MPI_BYTE, round / round_count, 0, host_leaders, MPI_STATUS_IGNORE);
      const Word time = get_steady_ns();
      PMPI_Send(&time, 1, MPI_UINT64_T, round / round_count, 0, host_leaders);
    }
    return;
  }
  Word min_round_trip_ns = ~Word{0};
  for (int round = 0; round < round_count; ++round) {
    Word remote_ns = 0;
    const Word send_ns = get_steady_ns();
    PMPI_Send(nullptr, 0, MPI_BYTE, 0, 0, host_leaders);
    PMPI_Recv(&remote_ns, 1, MPI_UINT64_T, 0, 0, host_leaders, MPI_STATUS_IGNORE);
    const Word round_trip_ns = get_steady_ns() - send_ns;
    if (round_trip_ns >= min_round_trip_ns) continue;
    min_round_trip_ns = round_trip_ns;
    offset = {send_ns + round_trip_ns / 2,
              static_cast<std::int64_t>(remote_ns - send_ns - round_trip_ns / 2)};
  }
}

bool is_on_one_host() {
  const std::uint32_t size = process.state->world_size;
  return size == 1 || read_launch_environment().local_size == size;
}

bool has_initialized_world = false;

bool is_mpi_active() {
  const HandlesLock lock;
  return handles.has_world || !handles.sessions.empty();
}

void read_world_rank() {
  MPI_Group world = create_world_group();
  if (world == MPI_GROUP_NULL) return;
  int size = 0;
  PMPI_Group_rank(world, &process.state->rank);
  PMPI_Group_size(world, &size);
  PMPI_Group_free(&world);
  process.state->world_size = size;
  process.state->finalized = false;
  process.define_new_modules();
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF in reverse order, and MPICH then
// deletes those of MPI_COMM_WORLD. The program's callbacks may communicate. The recorder sets the
// first attribute, so its callback runs last, and only there does the region of MPI_Finalize begin.
struct PendingFinalize {
  Thread* thread = nullptr;
  std::uint32_t node = 0;
} pending_finalize;

void enter_finalize() {
  Thread* thread = std::exchange(pending_finalize.thread, nullptr);
  if (thread == nullptr) return;
  set_busy(true);
  thread->enter_scope(pending_finalize.node, read_ticks());
  if (const std::uint32_t world = get_communicator(MPI_COMM_WORLD).ref) {
    thread->add_wait_target({WaitTarget::finalize, world, 0, 0});
  }
}

int handle_attribute_delete(MPI_Comm /*handle*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  enter_finalize();
  if (host_leaders == MPI_COMM_NULL || process.state == nullptr) return MPI_SUCCESS;
  measure_clock_offset(process.state->offsets[1]);
  PMPI_Comm_free(&host_leaders);
  return MPI_SUCCESS;
}

void install_finalize_callback() {
  const auto skip_copy = [](MPI_Comm, int, void*, void*, void*, int* is_copied) {
    *is_copied = 0;
    return static_cast<int>(MPI_SUCCESS);
  };
  int key = 0;
  PMPI_Comm_create_keyval(skip_copy, handle_attribute_delete, &key, nullptr);
#ifdef MPICH_VERSION
  PMPI_Comm_set_attr(MPI_COMM_WORLD, key, nullptr);
#else
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
#endif
  PMPI_Comm_free_keyval(&key);
}

/// If the initialisation never returns, the launcher's variables are all that is known.
void assume_launcher_rank() {
  ProcessState& state = *process.state;
  if (std::exchange(state.uses_mpi, true)) return;
  const LaunchEnvironment launch = read_launch_environment();
  state.rank = static_cast<std::int32_t>(launch.rank);
  state.world_size = launch.size;
}

}  // namespace

void prepare_mpi_init() {
  assume_launcher_rank();
  if (process.state->world_size > 1) register_rank();
}

void complete_mpi_init() {
  int level = 0;
  PMPI_Query_thread(&level);
  if (level == MPI_THREAD_MULTIPLE) handles.is_multithreaded = true;
  handles.has_world = has_initialized_world = true;
  read_world_rank();
  add_communicator(MPI_COMM_WORLD, MPI_COMM_WORLD, 0, CommunicatorDefinition::world);
  add_communicator(MPI_COMM_SELF, MPI_COMM_SELF, 0, CommunicatorDefinition::self);
  MPI_Comm parent = MPI_COMM_NULL;
  PMPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) add_communicator(parent, parent, 0);
  install_finalize_callback();
  if (process.state->world_size == 1 || !are_all_ranks_registered(is_on_one_host())) return;
  measure_eager_limits(is_on_one_host());
  if (is_on_one_host()) return;
  choose_host_leaders(process.state->rank);
  measure_clock_offset(process.state->offsets[0]);
}

int Finalize::run_recorded(Invocation<int()> mpi) {
  pending_finalize = {&mpi.thread, mpi.thread.find_call_node(mpi.caller, mpi.call)};
  set_busy(false);
  const int result = run_unrecorded(mpi.function);
  enter_finalize();  // in case MPI did not run the callback
  mpi.thread.leave_scope(read_ticks());
  set_busy(false);
  return result;
}

int Finalize::run_unrecorded(int (*function)()) {
  const int result = function();
  {
    const HandlesLock lock;
    handles.has_world = false;
  }
  process.state->finalized = true;
  return result;
}

// Only a session that starts or stops MPI in this process has a region. A library may open and
// close others at any time and on any subset of the ranks, which the analysis must not take for the
// ends of the run.
int InitSession::run_recorded(Invocation<int(MPI_Info, MPI_Errhandler, SessionHandle*)> mpi,
                              MPI_Info hints, MPI_Errhandler handler, SessionHandle* session) {
  handles.is_multithreaded = true;  // each session has a thread level of its own
  const bool starts_mpi = !is_mpi_active();
  std::optional<Visit> visit;
  if (starts_mpi) visit.emplace(mpi.thread, mpi.caller, mpi.call);
  assume_launcher_rank();
  const int result = mpi.function(hints, handler, session);
  if (result == MPI_SUCCESS) {
    const HandlesLock lock;
    handles.sessions.push_back(*session);
  }
  if (starts_mpi) {
    read_world_rank();
  } else {
    set_busy(false);
  }
  return result;
}

int FinalizeSession::run_recorded(Invocation<int(SessionHandle*)> mpi, SessionHandle* session) {
  const bool stops_mpi = !has_initialized_world && [] {
    const HandlesLock lock;
    return handles.sessions.size() == 1;
  }();
  std::optional<Visit> visit;
  if (stops_mpi) visit.emplace(mpi.thread, mpi.caller, mpi.call);
  const int result = run_unrecorded(mpi.function, session);
  if (!stops_mpi) set_busy(false);
  return result;
}

int FinalizeSession::run_unrecorded(int (*function)(SessionHandle*), SessionHandle* session) {
  if (session != nullptr) {
    const HandlesLock lock;
    std::erase(handles.sessions, *session);
  }
  const int result = function(session);
  if (!is_mpi_active()) process.state->finalized = true;
  return result;
}

int ControlProfiling::run_recorded(Invocation<int(int)> mpi, int level) {
  if (level == 0 || level == 1) {
    process.set_paused_by_program(level == 0);
    mpi.thread.sync_pause_state(read_ticks());
  }
  const int result = mpi.function(level);
  set_busy(false);
  return result;
}

}  // namespace kappa::recorder
