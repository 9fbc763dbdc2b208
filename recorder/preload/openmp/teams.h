// OpenMP teams and tasks, whichever runtime reports them.
#pragma once

#include "model/parameters.h"
#include "recorder/preload/openmp/openmp_runtimes.h"
#include "recorder/preload/thread.h"

namespace kappa::recorder {

/// The `Team::runtime` of a team that LLVM's tool interface reports.
inline constexpr RuntimeIndex ompt_team = max_openmp_runtimes;

/// One execution of a parallel region. It belongs to the thread that forks it.
struct Team {
  Thread* master;
  WorkerPool* pool;
  Team* outer;
  std::uint32_t outer_number;
  std::uint32_t outer_barrier_count;
  std::uint32_t level;  // the number of enclosing teams with the same master
  std::uint32_t node;
  std::uint32_t master_depth;
  std::uint32_t size;
  Word address;               // of the directive
  const void* reported_code;  // the directive's address as OMPT reports it
  RuntimeIndex runtime;
  bool paused;
  std::array<bool, 2> paused_after_barrier;
  Word resume_ticks;  // when the first member resumed; all members log this time
};

/// Claims the calling thread if its innermost team belongs to `runtime`, and otherwise returns
/// null.
inline Thread* claim_team_member(RuntimeIndex runtime) {
  const Thread* thread = tls_state.thread;
  if (thread == nullptr || tls_state.is_busy) return nullptr;
  return thread->team != nullptr && thread->team->runtime == runtime ? claim_thread() : nullptr;
}

/// Initialises `team` and logs the fork of the directive at `address`. Returns false for lack of
/// memory. This and the following functions require a busy calling thread, and leave it busy.
bool fork_team(Team& team, Thread& master, Registers caller, Word address,
               unsigned requested_thread_count, RuntimeIndex runtime);
/// Enters the region as thread `number` of `size`, with its frames below `stack_limit`. Returns the
/// thread's record, or null if it has none.
Thread* begin_member(Team& team, unsigned number, unsigned size, Word stack_limit);
/// Leaves all scopes inside the region, and enters its final implicit barrier.
void enter_closing_barrier(Thread& member);
/// Ends the region for every member, since no runtime tells a worker when the final barrier ends.
void join_team(Team& team);
/// Logs the fork and the team begin again when `member` resumes after a pause.
void log_team_resume(Thread& member);

/// Before a barrier the master publishes the pause state, and after it each member applies it. A
/// whole team therefore pauses or resumes at the same barrier.
void publish_pause_state(Thread& member);
void apply_pause_state(Thread& member);

struct TaskId {
  std::uint32_t creator;
  std::uint32_t generation;
};
/// Logs the creation of a task by `creator`, and returns its id.
TaskId create_task(Thread& creator);
/// Enters `task`, whose directive is at `address`, with its frames below `stack_limit`.
void begin_task(Thread& thread, TaskId task, Word address, Word stack_limit);
/// Ends the innermost task, or the part of an untied one that ran here.
void end_task(Thread& thread, bool is_complete);

/// Logs `parameter` with `value`. A nonzero `node` gives the call path of the event.
inline void log_parameter(Thread& thread, model::Parameter parameter, Word value,
                          std::uint32_t node = 0) {
  thread.log.write_event(RecordKind::depend, node, static_cast<std::uint32_t>(parameter), value);
}
/// Logs that the thread, at call path `node`, releases those that wait for `key`.
void log_post(Thread& thread, std::uint32_t node, std::uint32_t key);
/// Logs a call of omp_fulfill_event. It claims the calling thread itself.
void record_event_fulfilment();

/// The address range of LLVM's runtime, if the recorder is its OMPT tool.
extern ModuleDefinition llvm_runtime;
inline bool is_in_llvm_runtime(Word address) {
  return address >= llvm_runtime.begin && address < llvm_runtime.end;
}
/// Reports that OpenMP is not observed if the code at `address`, which creates a thread, belongs to
/// LLVM's runtime. `address` must not satisfy `is_in_llvm_runtime`.
void report_unobserved_llvm_runtime(Word address);

}  // namespace kappa::recorder
