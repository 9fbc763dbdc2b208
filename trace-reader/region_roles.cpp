#include "trace-reader/region_roles.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "base/containers/hash_tables.h"
#include "model/sleep_markers.h"

namespace kappa::trace_reader {

namespace {

struct RoutineFamily {
  model::Role role;
  const char* prefix;
  const char* names;
};

constexpr RoutineFamily routine_families[] = {
    {model::Role::mpi_init, "mpi_", "init init_thread session_init"},
    {model::Role::mpi_finalize, "mpi_", "finalize session_finalize"},
    {model::Role::mpi_send, "mpi_", "send ssend"},
    {model::Role::mpi_local_send, "mpi_",
     "bsend rsend ibsend irsend pready pready_range pready_list"},
    {model::Role::mpi_receive, "mpi_", "recv mrecv"},
    {model::Role::mpi_sendrecv, "mpi_", "sendrecv sendrecv_replace"},
    {model::Role::mpi_start, "mpi_",
     "isend issend irecv imrecv start startall isendrecv isendrecv_replace"},
    {model::Role::mpi_wait, "mpi_", "wait waitall waitany waitsome"},
    {model::Role::mpi_test, "mpi_", "test testall testany testsome parrived"},
    {model::Role::mpi_test, "mpi_request_get_", "status status_all status_any status_some"},
    {model::Role::mpi_probe, "mpi_", "probe mprobe"},
    {model::Role::mpi_iprobe, "mpi_", "iprobe improbe"},
    {model::Role::mpi_collective, "mpi_",
     "barrier bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv "
     "alltoallw allreduce reduce reduce_scatter reduce_scatter_block scan exscan"},
    {model::Role::mpi_collective, "mpi_neighbor_",
     "allgather allgatherv alltoall alltoallv alltoallw"},
    {model::Role::mpi_start_collective, "mpi_i",
     "barrier bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv "
     "alltoallw allreduce reduce reduce_scatter reduce_scatter_block scan exscan"},
    {model::Role::mpi_start_collective, "mpi_ineighbor_",
     "allgather allgatherv alltoall alltoallv alltoallw"},
    {model::Role::mpi_creation, "mpi_",
     "comm_create comm_create_group comm_dup comm_dup_with_info comm_split comm_split_type "
     "cart_create cart_sub graph_create dist_graph_create dist_graph_create_adjacent "
     "intercomm_create intercomm_merge win_create win_create_dynamic win_allocate "
     "win_allocate_shared win_free comm_create_from_group intercomm_create_from_groups comm_accept "
     "comm_connect comm_join"},
    {model::Role::mpi_fence, "mpi_win_", "fence"},
    {model::Role::mpi_win_post, "mpi_win_", "post"},
    {model::Role::mpi_win_start, "mpi_win_", "start"},
    {model::Role::mpi_win_complete, "mpi_win_", "complete"},
    {model::Role::mpi_win_wait, "mpi_win_", "wait test"},
    {model::Role::mpi_win_lock, "mpi_win_", "lock lock_all"},
    {model::Role::mpi_win_unlock, "mpi_win_", "unlock unlock_all"},
    {model::Role::mpi_io, "mpi_file_",
     "read read_at read_shared write write_at write_shared iread iread_at iread_shared iwrite "
     "iwrite_at iwrite_shared seek sync delete iread_all iread_at_all iwrite_all iwrite_at_all "
     "read_all_begin read_all_end read_at_all_begin read_at_all_end read_ordered_begin "
     "read_ordered_end write_all_begin write_all_end write_at_all_begin write_at_all_end "
     "write_ordered_begin write_ordered_end"},
    {model::Role::mpi_collective_io, "mpi_file_",
     "open close read_all read_at_all read_ordered write_all write_at_all write_ordered"},
    {model::Role::omp_lock, "omp_", "set_lock set_nest_lock test_lock test_nest_lock"},
    {model::Role::thread_join, "pthread_", "join timedjoin_np clockjoin_np"},
    {model::Role::thread_join, "thrd_", "join"},
    {model::Role::thread_lock, "pthread_", "mutex_lock mutex_timedlock mutex_clocklock spin_lock"},
    {model::Role::thread_lock, "pthread_rwlock_",
     "rdlock wrlock timedrdlock timedwrlock clockrdlock clockwrlock"},
    {model::Role::thread_lock, "mtx_", "lock timedlock"},
    {model::Role::thread_condition, "cnd_", "wait timedwait"},
    {model::Role::thread_signal, "cnd_", "signal broadcast"},
    {model::Role::thread_condition, "pthread_cond_", "wait timedwait clockwait"},
    {model::Role::thread_barrier, "pthread_", "barrier_wait"},
    {model::Role::thread_signal, "pthread_cond_", "signal broadcast"},
    {model::Role::thread_condition, "sem_", "wait"},
    {model::Role::thread_signal, "sem_", "post"},
    {model::Role::thread_condition, "futex ", "wait"},
    {model::Role::thread_signal, "futex ", "wake"},
};

/// Fortran bindings and profiling entry points give one routine many spellings.
std::string normalize_routine_name(const std::string& name) {
  std::string normalized = absl::AsciiStrToLower(name.substr(0, name.find('(')));
  if (normalized.starts_with("pmpi_")) normalized.erase(0, 1);
  normalized.erase(normalized.find_last_not_of('_') + 1);
  return std::string{absl::StripSuffix(absl::StripSuffix(normalized, "_f08"), "_c")};
}

std::optional<model::Role> find_role_by_name(const std::string& routine) {
  static const auto roles = [] {
    absl::flat_hash_map<std::string, model::Role> table;
    for (const RoutineFamily& family : routine_families) {
      for (const absl::string_view name : absl::StrSplit(family.names, ' ')) {
        table[family.prefix + std::string{name}] = family.role;
      }
    }
    return table;
  }();
  const auto iterator = roles.find(routine);
  return iterator == roles.end() ? std::nullopt : std::optional{iterator->second};
}

model::Role get_openmp_role(const std::string& name, OTF2_RegionRole declared_role) {
  const std::string_view construct = std::string_view{name}.substr(0, name.find('@'));
  switch (declared_role) {
    case OTF2_REGION_ROLE_PARALLEL:
      return model::Role::omp_parallel;
    case OTF2_REGION_ROLE_LOOP:
      return model::Role::omp_loop;
    case OTF2_REGION_ROLE_SINGLE:
    case OTF2_REGION_ROLE_SINGLE_SBLOCK:
    case OTF2_REGION_ROLE_MASTER:
      return model::Role::omp_single;
    case OTF2_REGION_ROLE_CRITICAL:
      return model::Role::omp_critical;
    case OTF2_REGION_ROLE_ORDERED:
      return model::Role::omp_ordered;
    case OTF2_REGION_ROLE_BARRIER:
      // Score-P's OMPT adapter gives this role to two constructs that are no barriers.
      if (construct.contains("taskwait")) return model::Role::omp_taskwait;
      if (construct.contains("taskgroup")) return model::Role::omp_taskgroup;
      return construct.contains("implicit") ? model::Role::omp_implicit_barrier
                                            : model::Role::omp_explicit_barrier;
    case OTF2_REGION_ROLE_IMPLICIT_BARRIER:
      return model::Role::omp_implicit_barrier;
    case OTF2_REGION_ROLE_TASK:
    case OTF2_REGION_ROLE_TASK_UNTIED:
      return model::Role::omp_task;
    case OTF2_REGION_ROLE_TASK_CREATE:
      return model::Role::omp_task_create;
    case OTF2_REGION_ROLE_TASK_WAIT:
      return model::Role::omp_taskwait;
    default:
      return name.starts_with("!$omp taskwait") ? model::Role::omp_taskwait
                                                : model::Role::omp_block;
  }
}

bool is_sleep_routine(std::string_view name) {
  return std::ranges::contains(
      std::array{"sleep", "usleep", "nanosleep", "clock_nanosleep", "thrd_sleep", "sched_yield"},
      name);
}

void demangle_name(model::Region& region) {
  if (!region.name.starts_with("_Z")) return;
  const std::unique_ptr<char, decltype(&std::free)> demangled{
      abi::__cxa_demangle(region.name.c_str(), nullptr, nullptr, nullptr), std::free};
  if (!demangled) return;
  region.symbol = region.name;
  region.name = demangled.get();
}

/// OpenMP constructs are named like "!$omp for @file.c:12".
void parse_source_location(model::Region& region) {
  const std::size_t at_sign = region.name.rfind('@');
  const std::size_t colon = region.name.rfind(':');
  int line = 0;
  if (at_sign == std::string::npos || colon == std::string::npos || colon < at_sign ||
      !absl::SimpleAtoi(region.name.substr(colon + 1), &line)) {
    return;
  }
  if (region.file.empty()) region.file = region.name.substr(at_sign + 1, colon - at_sign - 1);
  if (region.line == 0) region.line = line;
}

model::Role decide_role(const model::Region& region, OTF2_Paradigm paradigm,
                        OTF2_RegionRole declared_role) {
  // A user's own function may be called mpi_start or mpi_send.
  const bool has_source = region.line > 0 && paradigm != OTF2_PARADIGM_MPI;
  if (!has_source || !normalize_routine_name(region.name).starts_with("mpi_") ||
      region.name.starts_with("MPI_")) {
    if (const std::optional<model::Role> role =
            find_role_by_name(normalize_routine_name(region.name)))
      return *role;
  }
  const bool has_mpi_prefix = region.name.starts_with("MPI_") || region.name.starts_with("PMPI_");
  if (paradigm == OTF2_PARADIGM_MPI && declared_role == OTF2_REGION_ROLE_ARTIFICIAL)
    return model::Role::user;
  if ((paradigm == OTF2_PARADIGM_MPI && normalize_routine_name(region.name).starts_with("mpi")) ||
      (has_mpi_prefix && !has_source)) {
    return model::Role::mpi_other;
  }
  if (paradigm == OTF2_PARADIGM_OPENMP || region.name.starts_with("!$omp")) {
    return get_openmp_role(region.name, declared_role);
  }
  if (declared_role == OTF2_REGION_ROLE_FILE_IO ||
      declared_role == OTF2_REGION_ROLE_FILE_IO_METADATA) {
    return model::Role::file_io;
  }
  if (region.name == model::polling_sleep_region) return model::Role::mpi_other;
  if (region.name == "TRACE BUFFER FLUSH") return model::Role::measurement;
  if (region.name == "MEASUREMENT OFF") return model::Role::unrecorded;
  return model::Role::user;
}

}  // namespace

void classify_region(model::Region& region, OTF2_Paradigm paradigm, OTF2_RegionRole declared_role) {
  demangle_name(region);
  region.openmp = model::parse_openmp_construct(region.name);
  region.role = decide_role(region, paradigm, declared_role);
  region.is_sleep = region.role == model::Role::user && is_sleep_routine(region.name);
  region.is_sampled = paradigm == OTF2_PARADIGM_SAMPLING;
  region.is_synchronous =
      model::is_mpi(region.role) && normalize_routine_name(region.name).ends_with("ssend");
  // Libraries' routines have the library's name for a file.
  if (region.line == 0 && region.file.find_first_of("./") == std::string::npos) region.file.clear();
  if (model::is_openmp(region.role)) parse_source_location(region);
}

}  // namespace kappa::trace_reader
