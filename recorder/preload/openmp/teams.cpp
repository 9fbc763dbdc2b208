#include "recorder/preload/openmp/teams.h"

#include <dlfcn.h>

#include <mutex>
#include <new>

namespace kappa::recorder {

ModuleDefinition llvm_runtime;

/// The records of one master's workers at one level of nesting. A thread number always has the same
/// record, so a team's members are known before they have all started.
struct WorkerPool {
  static constexpr unsigned max_size = 4096;

  WorkerPool* inner;
  SpinLock lock;
  std::array<Thread*, max_size> members;
  std::array<std::uint32_t, max_size> indices;
  std::array<std::uint32_t, max_size + 1> teams;  // the definition for each size
};

namespace {

WorkerPool* get_worker_pool(Thread& master, std::uint32_t level) {
  for (WorkerPool** link = &master.pools;; link = &(*link)->inner) {
    if (*link == nullptr) *link = static_cast<WorkerPool*>(reserve_memory(sizeof(WorkerPool)));
    if (*link == nullptr || level-- == 0) return *link;
  }
}

std::uint32_t define_team(const Team& team, unsigned size) {
  if (size > WorkerPool::max_size) return 0;
  WorkerPool& pool = *team.pool;
  const std::atomic_ref cached_ref{pool.teams[size]};
  if (const std::uint32_t ref = cached_ref.load(std::memory_order_acquire)) return ref;
  const std::scoped_lock lock{pool.lock};
  pool.members[0] = team.master;
  for (unsigned number = 0; number < size; ++number) {
    Thread*& member = pool.members[number];
    if (member == nullptr) member = Thread::create_record(ThreadRole::openmp);
    if (member == nullptr) return 0;
    pool.indices[number] = member->index;
  }
  if (cached_ref == 0)
    cached_ref = process.define_numbers(DefinitionKind::team, {pool.indices.data(), size});
  return cached_ref;
}

}  // namespace

bool fork_team(Team& team, Thread& master, Registers caller, Word address,
               unsigned requested_thread_count, RuntimeIndex runtime) {
  const std::uint32_t level =
      master.team != nullptr && master.team->master == &master ? master.team->level + 1 : 0;
  WorkerPool* pool = get_worker_pool(master, level);
  if (pool == nullptr) return false;
  const std::uint32_t node = master.find_call_node(caller, Call::parallel, address);
  const Word time = read_ticks();
  master.sync_pause_state(time);
  team = {.master = &master,
          .pool = pool,
          .outer = master.team,
          .outer_number = master.thread_number,
          .outer_barrier_count = master.barrier_count,
          .level = level,
          .node = node,
          .master_depth = master.get_depth(),
          .address = address,
          .runtime = runtime,
          .paused = master.log.is_paused()};
  if (!process.state->uses_openmp) process.state->uses_openmp = true;
  master.log.write_event_at(time, RecordKind::tick);
  master.log.write_event(RecordKind::fork, node, requested_thread_count);
  return true;
}

Thread* begin_member(Team& team, unsigned number, unsigned size, Word stack_limit) {
  const std::uint32_t definition = define_team(team, size);
  if (definition == 0) return nullptr;
  Thread& member = *team.pool->members[number];
  if (number != 0) attach_thread(&member);
  const Word time = read_ticks();
  if (number == 0) {
    team.size = size;
  } else {
    member.mark_running(time);
    member.set_paused(team.paused, time);
  }
  member.team = &team;
  member.thread_number = number;
  member.barrier_count = 0;
  member.log.write_event_at(time, RecordKind::tick);
  member.log.write_event(RecordKind::team_begin, definition, number);
  member.enter_root_scope(
      number == 0 ? team.node : member.get_anchor_child(Call::parallel, team.address), stack_limit,
      time);
  return &member;
}

void enter_closing_barrier(Thread& member) {
  const Word time = read_ticks();
  const Team& team = *member.team;
  member.leave_to_depth(member.thread_number == 0 ? team.master_depth + 1 : 1, time);
  member.enter_scope(member.get_anchor_child(Call::implicit_barrier, team.address), time);
}

void join_team(Team& team) {
  Thread& master = *team.master;
  const Word time = read_ticks();
  for (unsigned number = 0; number < team.size; ++number) {
    Thread& member = *team.pool->members[number];
    member.leave_to_depth(number == 0 ? team.master_depth : 0, time);
    member.log.write_event(RecordKind::team_end);
    member.team = nullptr;
    if (number != 0) member.get_state().is_running = false;
  }
  master.team = team.outer;
  master.thread_number = team.outer_number;
  master.barrier_count = team.outer_barrier_count;
  master.log.write_event(RecordKind::join);
}

void log_team_resume(Thread& member) {
  const Team& team = *member.team;
  const std::uint32_t size = team.size;
  if (member.thread_number == 0) member.log.write_event(RecordKind::fork, team.node, size);
  member.log.write_event(RecordKind::team_begin, define_team(team, size), member.thread_number);
}

void publish_pause_state(Thread& member) {
  Team& team = *member.team;
  const bool should_pause = team.outer == nullptr ? process.paused.load() : team.paused;
  bool& published_state = team.paused_after_barrier[member.barrier_count % 2];
  if (member.thread_number != 0) return;
  if (published_state != should_pause) published_state = should_pause;
  if (member.log.is_paused()) team.resume_ticks = 0;
}

void apply_pause_state(Thread& member) {
  const bool paused = member.team->paused_after_barrier[member.barrier_count++ % 2];
  if (paused == member.log.is_paused()) return;
  Word time = read_ticks();
  if (Word first = 0;
      !paused && !std::atomic_ref{member.team->resume_ticks}.compare_exchange_strong(first, time)) {
    time = first;
  }
  member.set_paused(paused, time);
}

TaskId create_task(Thread& creator) {
  creator.log.write_event(RecordKind::task_create, 0, ++creator.created_task_count);
  return {creator.thread_number, creator.created_task_count};
}

void begin_task(Thread& thread, TaskId task, Word address, Word stack_limit) {
  const Word time = read_ticks();
  thread.log.write_event_at(time, RecordKind::tick);
  thread.log.write_event(RecordKind::task_begin, task.creator, task.generation);
  thread.enter_root_scope(thread.paths.get_child_node(0, Call::task, address), stack_limit, time);
}

void end_task(Thread& thread, bool is_complete) {
  const Word time = read_ticks();
  while (thread.get_depth() > 0 && !thread.is_innermost_scope(Call::task)) thread.leave_scope(time);
  if (thread.get_depth() > 0) thread.leave_scope(time);
  thread.log.write_event(RecordKind::task_end, 0, is_complete ? 1 : 0);
}

void log_post(Thread& thread, std::uint32_t node, std::uint32_t key) {
  thread.log.write_event_at(read_ticks(), RecordKind::tick);
  log_parameter(thread, model::Parameter::ordered_post, key, node);
}

void record_event_fulfilment() {
  Thread* thread = claim_thread();
  if (thread == nullptr) return;
  thread->log.write_event_at(read_ticks(), RecordKind::tick);
  log_parameter(*thread, model::Parameter::event_fulfilled, 0);
  set_busy(false);
}

void report_unobserved_llvm_runtime(Word address) {
  static constinit std::atomic_flag is_reported;
  dl_find_object object{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a return address
  if (_dl_find_object(reinterpret_cast<void*>(address), &object) != 0) return;
  std::string_view name = object.dlfo_link_map->l_name;
  name.remove_prefix(name.rfind('/') + 1);
  const bool is_libomp =
      name.starts_with("libomp.") || name.starts_with("libomp-") || name.starts_with("libiomp");
  if (is_libomp && !is_reported.test_and_set()) {
    process.report_not_observed(
        "OpenMP on LLVM's runtime, whose tool interface is disabled or serves another tool");
  }
}

}  // namespace kappa::recorder
