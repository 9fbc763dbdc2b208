// The tool interface of OpenMP 5, as LLVM's runtime provides it.
#include <omp-tools.h>

#include "recorder/preload/next_symbol.h"
#include "recorder/preload/openmp/locks.h"
#include "recorder/preload/openmp/ompt_tools.h"
#include "recorder/preload/openmp/teams.h"

namespace kappa::recorder {
namespace {

/// A task that is running on this thread, or is suspended under one that is.
struct RunningTask {
  const ompt_data_t* task;
  Word stack_limit;
  bool was_busy;
};

struct OmptThreadState {
  Word user_sp;  // of the user's frame that last called the runtime
  Word worker_sp;
  Word recorded_forks;  // a bit for each region that this thread has forked, innermost lowest
  std::uint32_t task_count;
  std::uint32_t team_count;
  struct Stacks {
    std::array<RunningTask, max_scopes> tasks;
    std::array<Team, 64> teams;
  }* stacks;
};
__thread OmptThreadState ompt_state __attribute__((tls_model("initial-exec")));

OmptThreadState::Stacks* get_stacks() {
  if (ompt_state.stacks == nullptr) {
    ompt_state.stacks =
        static_cast<OmptThreadState::Stacks*>(reserve_memory(sizeof(OmptThreadState::Stacks)));
  }
  return ompt_state.stacks;
}

// A task's id and directive must fit in the runtime's one data word, so directive addresses are
// interned as 16-bit indices.
constexpr int directive_bits = 16;
constexpr Word occupied_flag = Word{1} << 62;
constinit std::array<std::atomic<Word>, 1 << directive_bits> directives{};

Word intern_directive(Word address) {
  Word slot = hash_word(address) >> (64 - directive_bits);
  for (int probe = 0; probe < 64; ++probe, slot = (slot + 1) % directives.size()) {
    Word stored_address = directives[slot].load(std::memory_order_relaxed);
    if (stored_address == address ||
        (stored_address == 0 &&
         directives[slot].compare_exchange_strong(stored_address, address))) {
      break;
    }
  }
  return slot;
}

/// Unwinds from `callback` to the user's frame that called the runtime.
Registers find_user_frame(Thread& thread, Registers callback) {
  const Registers user =
      thread.paths.unwind_past_range(callback, clamp_anchor({0, ~Word{0}}, callback.sp).limit,
                                     llvm_runtime.begin, llvm_runtime.end);
  ompt_state.user_sp = user.sp;
  return user;
}

/// Enters a construct at the user's frame. After a tail call, that frame lies outside the region.
void enter_construct(Thread& thread, Registers callback, Call call) {
  const Registers user = find_user_frame(thread, callback);
  const bool is_inside_region = user.sp < thread.anchor.limit && !is_in_llvm_runtime(user.pc);
  const std::uint32_t node = is_inside_region ? thread.find_call_node(user, call, user.pc)
                                              : thread.get_anchor_child(call, 0);
  thread.enter_scope(node, read_ticks());
}

Thread* claim_member() { return claim_team_member(ompt_team); }

/// Returns the calling thread's record, busy or not, if its innermost team is one of this runtime.
Thread* get_member() {
  Thread* thread = tls_state.thread;
  return thread != nullptr && thread->team != nullptr && thread->team->runtime == ompt_team
             ? thread
             : nullptr;
}

void end_innermost_task(bool is_complete) {
  const RunningTask& ended_task = ompt_state.stacks->tasks[--ompt_state.task_count];
  set_busy(true);
  end_task(*tls_state.thread, is_complete);
  ompt_state.user_sp = ended_task.stack_limit;
  set_busy(ended_task.was_busy);
}

/// Suspends the tasks above `task`. The runtime does not report the suspension of an untied task,
/// only which task runs next.
void return_to_task(const ompt_data_t* task) {
  while (ompt_state.task_count > 0 && tls_state.thread->team != nullptr &&
         ompt_state.stacks->tasks[ompt_state.task_count - 1].task != task &&
         tls_state.thread->is_innermost_scope(Call::task)) {
    end_innermost_task(false);
  }
}

void handle_parallel_begin(ompt_data_t* /*task*/, const ompt_frame_t* /*frame*/,
                           ompt_data_t* parallel, unsigned requested_thread_count, int flags,
                           const void* code) {
  parallel->ptr = nullptr;
  ompt_state.recorded_forks <<= 1;
  if ((flags & ompt_parallel_league) != 0) return;
  Thread* master = start_and_claim_thread();
  if (master == nullptr) return;
  const Registers user = find_user_frame(*master, KAPPA_CALLER);
  if (get_stacks() != nullptr && ompt_state.team_count < ompt_state.stacks->teams.size() &&
      fork_team(ompt_state.stacks->teams[ompt_state.team_count], *master, user, user.pc,
                requested_thread_count, ompt_team)) {
    ompt_state.stacks->teams[ompt_state.team_count].reported_code = code;
    parallel->ptr = &ompt_state.stacks->teams[ompt_state.team_count++];
    ompt_state.recorded_forks |= 1;
  } else {
    set_busy(false);
  }
}

void handle_parallel_end(ompt_data_t* /*parallel*/, ompt_data_t* /*task*/, int /*flags*/,
                         const void* /*code*/) {
  // The runtime may have handed its data for the region to another team already.
  const bool is_recorded = (ompt_state.recorded_forks & 1) != 0;
  ompt_state.recorded_forks >>= 1;
  if (!is_recorded) return;
  set_busy(true);
  join_team(ompt_state.stacks->teams[--ompt_state.team_count]);
  set_busy(false);
}

void handle_implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t* parallel, ompt_data_t* task,
                          unsigned size, unsigned number, int flags) {
  if (endpoint != ompt_scope_begin || (flags & ompt_task_initial) != 0) return;
  task->value = 0;
  auto* team = static_cast<Team*>(parallel->ptr);
  if (team == nullptr) return;
  set_busy(true);
  Thread* member = begin_member(*team, number, size, ompt_state.user_sp);
  if (member == nullptr) return;
  if (number != 0) {  // a worker's frames lie below the runtime's thread entry
    if (ompt_state.worker_sp == 0) ompt_state.worker_sp = find_user_frame(*member, KAPPA_CALLER).sp;
    member->anchor.limit = ompt_state.worker_sp;
  }
  set_busy(false);
}

Call get_wait_call(int kind) {
  switch (kind) {
    case ompt_sync_region_barrier_explicit:
    case 1:  // ompt_sync_region_barrier: gcc's code on this runtime, where the two look alike
      return Call::barrier;
    case ompt_sync_region_taskwait:
      return Call::taskwait;
    case ompt_sync_region_taskgroup:
      return Call::taskgroup;
    default:
      return Call::implicit_barrier;
  }
}

/// Whether this barrier ends the parallel region. Version 5.0 has no kind of its own for that, but
/// gives workers no code address, and the master that of the region.
bool is_closing_barrier(const Thread& member, int kind, const void* code) {
  constexpr int implicit = 2;
  if (kind != implicit) return kind == ompt_sync_region_barrier_implicit_parallel;
  return code == nullptr || (member.thread_number == 0 && code == member.team->reported_code);
}

void handle_sync_wait(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint,
                      ompt_data_t* parallel, ompt_data_t* task, const void* code) {
  const Call call = get_wait_call(kind);
  const bool is_barrier = call == Call::barrier || call == Call::implicit_barrier;
  if (endpoint == ompt_scope_begin) {
    return_to_task(task);
    Thread* member = claim_member();
    if (member == nullptr) return;
    if (is_closing_barrier(*member, kind, code)) {
      ompt_state.user_sp = member->anchor.limit;
      return enter_closing_barrier(*member);
    }
    if (member->is_innermost_scope(Call::single)) member->leave_scope(read_ticks());
    if (is_barrier) publish_pause_state(*member);
    enter_construct(*member, KAPPA_CALLER, call);
    return;
  }
  // A worker gets the end of the closing barrier only at the next fork. `join_team` has logged it.
  if (parallel == nullptr || kind == ompt_sync_region_barrier_implicit_parallel) return;
  Thread* member = get_member();
  if (member == nullptr) return;
  return_to_task(task);
  if (!member->is_innermost_scope(call)) return;
  member->leave_scope(read_ticks());
  if (is_barrier) apply_pause_state(*member);
  set_busy(false);
}

void record_block_endpoint(Registers callback, Call call, ompt_scope_endpoint_t endpoint) {
  Thread* member = claim_member();
  if (member == nullptr) return;
  if (endpoint == ompt_scope_begin) {
    enter_construct(*member, callback, call);
  } else if (member->is_innermost_scope(call) ||
             (call == Call::loop && member->is_innermost_scope(Call::sections))) {
    member->leave_scope(read_ticks());
  }
  set_busy(false);
}

void handle_worksharing(ompt_work_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t* /*parallel*/,
                        ompt_data_t* /*task*/, std::uint64_t /*count*/, const void* /*code*/) {
  constexpr int first_scheduled_loop = 10;  // version 5.2 has a kind for each schedule
  if (kind == ompt_work_loop || static_cast<int>(kind) >= first_scheduled_loop) {
    record_block_endpoint(KAPPA_CALLER, Call::loop, endpoint);
  } else if (kind == ompt_work_sections) {
    record_block_endpoint(KAPPA_CALLER, Call::sections, endpoint);
  } else if (kind == ompt_work_single_executor) {
    record_block_endpoint(KAPPA_CALLER, Call::single, endpoint);
  }
}

void handle_masked_region(ompt_scope_endpoint_t endpoint, ompt_data_t* /*parallel*/,
                          ompt_data_t* /*task*/, const void* /*code*/) {
  record_block_endpoint(KAPPA_CALLER, Call::master, endpoint);
}

void handle_task_create(ompt_data_t* parent, const ompt_frame_t* /*frame*/, ompt_data_t* task,
                        int flags, int /*has_dependences*/, const void* /*code*/) {
  task->value = 0;
  if ((flags & (ompt_task_explicit | ompt_task_taskwait)) == 0) return;
  return_to_task(parent);
  Thread* member = claim_member();
  if (member == nullptr) return;
  // The wait of `taskwait depend`, or of an undeferred task with dependences, is reported as a
  // task.
  if ((flags & ompt_task_taskwait) != 0)
    return enter_construct(*member, KAPPA_CALLER, Call::taskwait);
  enter_construct(*member, KAPPA_CALLER, Call::create_task);
  const Word directive =
      intern_directive(member->get_scope_node(member->get_depth() - 1).address | occupied_flag);
  const TaskId name = create_task(*member);
  task->value =
      pack_halves(name.generation, static_cast<std::uint32_t>(name.creator << 16 | directive));
  member->leave_scope(read_ticks());
  set_busy(false);
}

void handle_dependences(ompt_data_t* task, const ompt_dependence_t* list, int count) {
  Thread* member = task->value != 0 ? claim_member() : nullptr;
  if (member == nullptr) return;
  for (int index = 0; index < count; ++index) {
    constexpr int first_all_memory_type = 34;  // since version 5.2
    const ompt_dependence_type_t type = list[index].dependence_type;
    if (type == ompt_dependence_type_source || type == ompt_dependence_type_sink) continue;
    const model::Parameter parameter =
        type == ompt_dependence_type_in              ? model::Parameter::depend_in
        : type == ompt_dependence_type_inoutset      ? model::Parameter::depend_inoutset
        : type == ompt_dependence_type_mutexinoutset ? model::Parameter::depend_mutexinoutset
                                                     : model::Parameter::depend_out;
    log_parameter(*member, parameter,
                  static_cast<int>(type) >= first_all_memory_type ? model::all_memory
                                                                  : list[index].variable.value);
  }
  set_busy(false);
}

bool is_task_running(const ompt_data_t* task) {
  for (std::uint32_t index = ompt_state.task_count; index > 0; --index) {
    if (ompt_state.stacks->tasks[index - 1].task == task) return true;
  }
  return false;
}

void begin_innermost_task(Thread& thread, ompt_data_t* task) {
  ompt_state.stacks->tasks[ompt_state.task_count++] = {task, ompt_state.user_sp, tls_state.is_busy};
  set_busy(true);
  const std::uint32_t high = get_high_half(task->value);
  begin_task(thread, {high >> 16, get_low_half(task->value)},
             directives[high & 0xffff] & ~occupied_flag, ompt_state.user_sp);
  set_busy(false);
}

void end_dependence_wait(Thread& thread) {
  if (!thread.is_innermost_scope(Call::taskwait)) return;
  thread.leave_scope(read_ticks());
  set_busy(false);
}

void handle_task_schedule(ompt_data_t* prior, ompt_task_status_t status, ompt_data_t* next) {
  if (status == ompt_task_late_fulfill) return record_event_fulfilment();
  Thread* thread = get_member();
  if (thread != nullptr && status == ompt_taskwait_complete) return end_dependence_wait(*thread);
  if (thread == nullptr || next == nullptr || get_stacks() == nullptr) return;
  return_to_task(prior);
  const bool is_prior_running = ompt_state.task_count > 0 &&
                                ompt_state.stacks->tasks[ompt_state.task_count - 1].task == prior;
  if (status == ompt_task_complete && !is_prior_running && prior->value != 0 &&
      thread->has_scope_capacity()) {
    // The last thread to release an untied task completes it, even if another ran its last part.
    begin_innermost_task(*thread, prior);
    end_innermost_task(true);
  } else if (status != ompt_task_switch && status != ompt_task_yield) {
    if (is_prior_running) end_innermost_task(true);
  } else if (is_prior_running && (next->value == 0 || (next != prior && is_task_running(next)))) {
    end_innermost_task(false);
  } else if (next->value != 0 && thread->has_scope_capacity()) {
    begin_innermost_task(*thread, next);
  }
}

// The lock routines and `ordered` are recorded where they are called, for both runtimes.
void handle_mutex_acquire(ompt_mutex_t kind, unsigned /*hint*/, unsigned /*implementation*/,
                          ompt_wait_id_t /*lock*/, const void* /*code*/) {
  if (Thread* member = kind == ompt_mutex_critical ? claim_member() : nullptr)
    enter_construct(*member, KAPPA_CALLER, Call::critical);
}

void handle_mutex_acquired(ompt_mutex_t kind, ompt_wait_id_t lock, const void* /*code*/) {
  Thread* member = kind == ompt_mutex_critical ? get_member() : nullptr;
  if (member == nullptr || !member->is_innermost_scope(Call::critical)) return;
  begin_critical(*member, lock);
  set_busy(false);
}

void handle_mutex_released(ompt_mutex_t kind, ompt_wait_id_t lock, const void* /*code*/) {
  if (Thread* member = kind == ompt_mutex_critical ? claim_member() : nullptr) {
    end_critical(*member, lock);
    set_busy(false);
  }
}

/// Gives `omp_control_tool` the result that it has without the recorder.
int handle_control_tool(std::uint64_t /*command*/, std::uint64_t /*modifier*/, void* /*argument*/,
                        const void* /*code*/) {
  constexpr int omp_control_tool_notool = -2;
  return omp_control_tool_notool;
}

int initialize_tool(ompt_function_lookup_t lookup_function, int /*device*/, ompt_data_t* /*tool*/) {
  llvm_runtime = find_module_extent(reinterpret_cast<void*>(lookup_function));
  const auto set_callback =
      reinterpret_cast<ompt_set_callback_t>(lookup_function("ompt_set_callback"));
  const auto register_callback = [set_callback](ompt_callbacks_t event, auto* callback) {
    set_callback(event, reinterpret_cast<ompt_callback_t>(callback));
  };
  register_callback(ompt_callback_parallel_begin, handle_parallel_begin);
  register_callback(ompt_callback_parallel_end, handle_parallel_end);
  register_callback(ompt_callback_implicit_task, handle_implicit_task);
  register_callback(ompt_callback_sync_region_wait, handle_sync_wait);
  register_callback(ompt_callback_work, handle_worksharing);
  register_callback(ompt_callback_masked, handle_masked_region);
  register_callback(ompt_callback_task_create, handle_task_create);
  register_callback(ompt_callback_dependences, handle_dependences);
  register_callback(ompt_callback_task_schedule, handle_task_schedule);
  register_callback(ompt_callback_mutex_acquire, handle_mutex_acquire);
  register_callback(ompt_callback_mutex_acquired, handle_mutex_acquired);
  register_callback(ompt_callback_mutex_released, handle_mutex_released);
  register_callback(ompt_callback_control_tool, handle_control_tool);
  return 1;
}

}  // namespace

KAPPA_ENTRY ompt_start_tool_result_t* ompt_start_tool(unsigned version, const char* runtime) {
  static ompt_start_tool_result_t tool{initialize_tool, [](ompt_data_t*) {}, {}};
  return start_program_tool(version, runtime).value_or(&tool);
}

}  // namespace kappa::recorder
