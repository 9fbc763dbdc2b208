#include "recorder/preload/thread.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

#include "recorder/preload/openmp/teams.h"
#include "recorder/preload/sampling.h"
#include "recorder/preload/unobserved_work.h"

namespace kappa::recorder {

__thread ThreadLocalState tls_state;

namespace {

Thread* released_threads = nullptr;  // guarded by `process.threads_lock`

/// The calling thread's processor usage up to the timestamp `ticks`.
struct UsageCheckpoint {
  Word ticks;
  Word cpu_ns;
  long voluntary_switches;
};
__thread UsageCheckpoint last_checkpoint __attribute__((tls_model("initial-exec")));

UsageCheckpoint read_usage(Word time) {
  timespec cpu_time{};
  rusage usage{};
  invoke_syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &cpu_time);
  invoke_syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
  return {time, static_cast<Word>(cpu_time.tv_sec * 1'000'000'000 + cpu_time.tv_nsec),
          usage.ru_nvcsw};
}

void end_open_call(Thread& thread) {
  const OpenCall call = std::exchange(tls_state.open_call, {});
  if (call.frame_address == 0 || call.depth > thread.get_depth()) return;
  const std::uint32_t level = call.depth - 1;
  if (!call.is_entry_logged) {
    thread.log.write_event_at(thread.get_enter_ticks(level), RecordKind::enter,
                              thread.get_position().scopes[level]);
  }
  thread.leave_to_depth(level, read_ticks());
}

void detach_thread(void* /*unused*/) {
  Thread* thread = tls_state.thread;
  const bool was_idle = tls_state.is_busy;
  set_busy(true);
  tls_state.thread = nullptr;
  stop_sampling();
  close_counters();
  if (thread == nullptr || (was_idle && thread->get_state().role == ThreadRole::openmp)) return;
  end_open_call(*thread);
  const Word time = read_ticks();
  thread->leave_to_depth(0, time);
  thread->log.write_event_at(time, RecordKind::tick);
  thread->log.write_event(RecordKind::thread_end);
  thread->get_state().is_running = false;
  if (thread->get_state().role == ThreadRole::posix) thread->release_record();
}

/// Registers `detach_thread` to run however the calling thread ends.
void register_thread_destructor() {
  static pthread_key_t key = [] {
    pthread_key_t new_key{};
    pthread_key_create(&new_key, detach_thread);
    return new_key;
  }();
  pthread_setspecific(key, &tls_state);
}

/// Allocates memory, so it is only for threads that the pthread_create() wrapper did not start.
void find_stack_bounds() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* begin = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &begin, &size);
  pthread_attr_destroy(&attributes);
  tls_state.stack_end = reinterpret_cast<Word>(begin) + size;
  // An unlimited stack is said to reach down to the heap, which may grow into that range.
  tls_state.stack_begin = tls_state.stack_end - std::min(size, std::size_t{64} << 30);
}

}  // namespace

Thread* Thread::create_record(ThreadRole role) {
  const ErrnoGuard errno_guard;
  const std::scoped_lock lock{process.threads_lock};
  if (process.state->thread_count != 0) is_program_multithreaded = true;
  if (role == ThreadRole::posix && released_threads != nullptr) {
    return std::exchange(released_threads, released_threads->next_released_);
  }
  void* memory = reserve_memory(sizeof(Thread));
  auto* thread = memory != nullptr ? new (memory) Thread : nullptr;
  const std::uint32_t thread_index = process.state->thread_count;
  if (thread == nullptr ||
      !thread->paths.create_file(process.path_stem, thread_index, EventLog::initial_buffer_words)) {
    static bool is_reported = false;
    if (thread != nullptr && errno != ENOMEM) {
      process.stop_on_error(errno);
    } else if (!std::exchange(is_reported, true)) {
      process.report_incomplete("some threads were not recorded, for lack of address space");
    }
    release_memory(memory, sizeof(Thread));
    return nullptr;
  }
  thread->index = thread_index;
  thread->log.open_buffer(thread->paths.get_file_data(), thread->paths.get_path(), thread_index);
  thread->state_ = reinterpret_cast<ThreadState*>(thread->paths.get_file_data());
  thread->state_->role = role;
  thread->state_->start_ticks = thread->get_position().last_event_ticks = read_ticks();
  thread->anchor.limit = ~Word{0};
  emit_compiler_barrier();
  ++process.state->thread_count;
  return thread;
}

void Thread::release_record() {
  const std::scoped_lock lock{process.threads_lock};
  next_released_ = std::exchange(released_threads, this);
}

void attach_thread(Thread* thread) {
  tls_state.thread = thread;
  if (thread == nullptr) return;
  const ErrnoGuard errno_guard;
  if (tls_state.is_attached) return;
  tls_state.is_attached = true;
  mark_thread_known();
  if (process.has_counters) open_counters();
  if (tls_state.stack_end == 0) find_stack_bounds();
  register_thread_destructor();
  start_sampling();
}

Thread* start_and_claim_thread() {
  if (tls_state.thread == nullptr && !tls_state.is_busy && !tls_state.is_attached) {
    set_busy(true);
    process.start_recording();
    set_busy(false);
  }
  if (tls_state.thread == nullptr) process.mark_unrecorded_child();
  return claim_thread();
}

bool end_abandoned_call(Word sp) {
  const auto is_on_own_stack = [](Word address) {
    return address >= tls_state.stack_begin && address < tls_state.stack_end;
  };
  const OpenCall& call = tls_state.open_call;
  if (tls_state.thread == nullptr || !is_on_own_stack(call.frame_address)) return false;
  // From a deeper frame, only an overwritten return address shows that the call has been left.
  const bool is_abandoned = (is_on_own_stack(sp) && sp > call.frame_address) ||
                            *reinterpret_cast<const Word*>(call.caller_sp - 8) != call.caller_pc;
  if (is_abandoned) end_open_call(*tls_state.thread);
  return is_abandoned;
}

// The processor time since the last checkpoint is an upper bound of that in the interval, so the
// rest of the interval is a lower bound of its time off the processor. Without a voluntary context
// switch, the thread was only preempted.
void Thread::log_blocked_time(Word time) {
  if (tls_state.thread != this || time <= last_checkpoint.ticks) return;
  const UsageCheckpoint previous = std::exchange(last_checkpoint, read_usage(time));
  const Word begin = std::max(previous.ticks, get_position().last_event_ticks);
  const Word cpu_ticks = process.to_ticks(last_checkpoint.cpu_ns - previous.cpu_ns);
  if (timed_node_ == 0 && time > begin + cpu_ticks + process.min_blocked_gap / 2 &&
      last_checkpoint.voluntary_switches != previous.voluntary_switches) {
    log.write_event(RecordKind::blocked, 0, 0, time - begin - cpu_ticks);
  }
}

void Thread::mark_running(Word time) {
  if (time - last_checkpoint.ticks > 16 * process.min_blocked_gap)
    last_checkpoint = read_usage(time);
  get_position().last_event_ticks = time;
  state_->is_running = true;
}

void Thread::enter_root_scope(std::uint32_t node, Word limit, Word time) {
  enter_scope(node, time);
  anchor = {node, limit};
}

void Thread::leave_to_depth(std::uint32_t depth, Word time) {
  while (depth_ > depth) leave_scope(time);
}

void Thread::take_sample(const mcontext_t& context) {
  const Word time = read_ticks();
  if (timed_node_ != 0 || (log.can_extend_polls(time, process.max_poll_gap) &&
                           !log.has_computation_between_polls(
                               process.to_ticks(get_max_empty_gap_ns(process.has_counters))))) {
    return;
  }
  log_blocked_time(time);
  sync_pause_state(time);
  const std::uint32_t node =
      paths.find_sample_node(clamp_anchor(anchor, get_registers(context).sp), context);
  ThreadPosition& position = get_position();
  ++position.version;
  emit_compiler_barrier();
  paths.count_visit(position.node, node);
  paths[node].ticks += position.unassigned_ticks + (time - position.last_event_ticks);
  if (process.has_counters) charge_counters(node);
  position.unassigned_ticks = position.polling_start_ticks = position.wait_target_count = 0;
  position.node = node;
  position.last_event_ticks = time;
  emit_compiler_barrier();
  ++position.version;
  log.write_event_at(time, RecordKind::sample, node);
}

void Thread::charge_counters(std::uint32_t node) {
  const Counts deltas = read_counters();
  for (std::size_t counter = 0; counter < max_counters; ++counter) {
    paths[node].counts[counter] += deltas[counter];
    counts_[counter] += deltas[counter];
  }
}

bool Thread::can_change_pause_state() const {
  for (std::uint32_t level = 0; level < depth_; ++level) {
    if (get_scope_node(level).call != Call::function && get_scope_node(level).call != Call::marked)
      return false;
  }
  return true;
}

void Thread::set_paused(bool paused, Word time) {
  if (paused == log.is_paused()) return;
  log.set_paused(paused, time);
  if (log.is_paused()) return;
  // A pause closes all scopes in the trace, so the open ones are entered again.
  for (std::uint32_t level = 0; level < depth_; ++level) {
    if (get_scope_node(level).call == Call::parallel) log_team_resume(*this);
    log.write_event_at(time, RecordKind::enter, get_position().scopes[level]);
  }
}

}  // namespace kappa::recorder
