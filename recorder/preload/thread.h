// The recording state of one thread: its open scopes, totals and events.
#pragma once

#include "recorder/preload/call_paths.h"
#include "recorder/preload/counters.h"
#include "recorder/preload/event_log.h"
#include "recorder/preload/process.h"

namespace kappa::recorder {

struct WorkerPool;
struct Team;

/// One location of the trace. Successive operating-system threads may reuse it. It is not
/// thread-safe: only the thread that has claimed it may use it. All times are in ticks.
class KAPPA_EXPORT Thread {
 public:
  /// Returns a new or released record, or null if its file cannot be created. Thread-safe.
  static Thread* create_record(ThreadRole role);

  /// Returns the node for `call` from `caller`, a frame on the calling thread's stack.
  std::uint32_t find_call_node(Registers caller, Call call, Word address = 0);
  /// Returns the node for `call` directly under the anchor, without unwinding.
  std::uint32_t get_anchor_child(Call call, Word address) {
    return paths.get_child_node(anchor.node, call, address);
  }

  /// Opens a scope for `node`, and logs an enter event.
  void enter_scope(std::uint32_t node, Word time) {
    sync_pause_state(time);
    open_scope(node, time);
    log_counters(time);
    log.write_event_at(time, RecordKind::enter, node);
  }
  /// Closes the innermost scope, and logs a leave event.
  void leave_scope(Word time) {
    close_scope(time);
    log_counters(time);
    log.write_event_at(time, RecordKind::leave);
  }
  /// Enters a parallel region or task whose code runs on the stack below `limit`.
  void enter_root_scope(std::uint32_t node, Word limit, Word time);
  /// Leaves scopes until `depth` are open.
  void leave_to_depth(std::uint32_t depth, Word time);
  /// Attributes the time since the last event to the stack that `context` interrupted.
  void take_sample(const mcontext_t& context);
  /// Makes the record of a POSIX thread that has ended available to `create_record`.
  void release_record();

  /// `open_scope` and `close_scope` update the totals and the position, but log no enter or leave.
  void open_scope(std::uint32_t node, Word time);
  void close_scope(Word time);

  /// Logs any blocked time, and pauses or resumes the log to match the process. Inside a team, the
  /// state changes only at barriers. Call it before each event that ends an interval of user code.
  void sync_pause_state(Word time) {
    check_blocked_time(time);
    if (process.paused.load(std::memory_order_relaxed) != log.is_paused()) [[unlikely]] {
      if (team == nullptr && can_change_pause_state()) set_paused(!log.is_paused(), time);
    }
  }
  void set_paused(bool paused, Word time);
  void log_counters(Word time) {
    if (process.has_counters) [[unlikely]] {
      log.write_event_at(time, RecordKind::tick);
      log.write_event(RecordKind::counters, 0, 0, counts_[0], counts_[1], counts_[2], counts_[3]);
    }
  }

  /// Publishes `target` for watchers. Targets beyond `max_wait_targets` are dropped.
  void add_wait_target(const WaitTarget& target) {
    ThreadPosition& position = get_position();
    if (position.wait_target_count == max_wait_targets) return;
    position.wait_targets[position.wait_target_count] = target;
    emit_compiler_barrier();
    ++position.wait_target_count;
  }
  /// Marks the thread as running from `time`. The idle time before that is attributed to no node.
  void mark_running(Word time);

  ThreadState& get_state() const { return *state_; }
  ThreadPosition& get_position() const { return state_->position; }
  std::uint32_t get_depth() const { return depth_; }
  bool has_scope_capacity() const { return depth_ + 8 < max_scopes; }
  const Node& get_scope_node(std::uint32_t level) const {
    return paths[get_position().scopes[level]];
  }
  bool is_innermost_scope(Call call) const {
    return depth_ > 0 && get_scope_node(depth_ - 1).call == call;
  }
  Word get_enter_ticks(std::uint32_t level) const { return scopes_[level].enter_ticks; }

  EventLog log;
  Anchor anchor;
  std::uint32_t index = 0;
  Team* team = nullptr;  // the innermost team, or null
  std::uint32_t thread_number = 0;
  std::uint32_t created_task_count = 0;
  std::uint32_t barrier_count = 0;  // barriers passed in `team`
  WorkerPool* pools = nullptr;      // the workers of the teams that it has forked
  CallPaths paths;

 private:
  struct Scope {
    Anchor anchor;                   // the anchor to restore on exit
    std::uint32_t outer_timed_node;  // the `timed_node_` to restore on exit
    bool is_timed_block;
    Word enter_ticks;
  };

  bool can_change_pause_state() const;
  void check_blocked_time(Word time) {
    if (time - get_position().last_event_ticks > process.min_blocked_gap) [[unlikely]] {
      log_blocked_time(time);
    }
  }
  /// Logs how long the user's code was blocked since the last event, in calls that have no wrapper.
  void log_blocked_time(Word time);
  void charge_counters(std::uint32_t node);
  void move_to_node(std::uint32_t node, Word time);

  ThreadState* state_ = nullptr;
  Thread* next_released_ = nullptr;
  std::uint32_t depth_ = 0;
  std::uint32_t timed_node_ = 0;  // the leaf scope that accumulates time, or 0
  Counts counts_{};
  std::array<Scope, max_scopes> scopes_;
};

/// The recorded call that a thread is in. An exception or longjmp() may leave it without returning,
/// which is detected when its frame is no longer on the stack.
struct OpenCall {
  Word frame_address;  // within the wrapper's frame; 0 if there is no call
  Word caller_sp;
  Word caller_pc;
  std::uint32_t depth;  // of the thread's scopes, with the call's own
  bool is_entry_logged;
};

/// The state of the calling operating-system thread.
struct ThreadLocalState {
  Thread* thread;
  /// Set within the recorder, within a recorded call, and in an idle worker. Nothing is then
  /// recorded or sampled.
  bool is_busy;
  bool is_attached;
  bool has_missed_sample;  // a sample arrived while it was busy
  OpenCall open_call;
  Word stack_begin;
  Word stack_end;
};
extern KAPPA_EXPORT __thread ThreadLocalState tls_state __attribute__((tls_model("initial-exec")));

inline void set_busy(bool is_busy) {
  emit_compiler_barrier();
  if (!is_busy) tls_state.open_call.frame_address = 0;
  tls_state.is_busy = is_busy;
  emit_compiler_barrier();
}

/// Registers the innermost scope of `thread` as the open call, until `set_busy(false)`. `frame` is
/// the address of an object in the wrapper's frame.
inline void set_open_call(const Thread& thread, const void* frame, Registers caller,
                          bool is_entry_logged = true) {
  OpenCall& call = tls_state.open_call;
  call.caller_sp = caller.sp;
  call.caller_pc = caller.pc;
  call.depth = thread.get_depth();
  call.is_entry_logged = is_entry_logged;
  emit_compiler_barrier();
  call.frame_address = reinterpret_cast<Word>(frame);
}

/// Ends the open call and returns true if the program, whose stack pointer is `sp`, has left it
/// without returning. The thread stays busy.
KAPPA_EXPORT bool end_abandoned_call(Word sp);

/// Returns `tls_state.is_busy`, after ending any call that the program has left without returning.
inline bool is_thread_busy(Word sp = KAPPA_FRAME_END) {
  if (!tls_state.is_busy) [[likely]] {
    return false;
  }
  if (tls_state.open_call.frame_address == 0 || !end_abandoned_call(sp)) return true;
  set_busy(false);
  return false;
}

/// Marks the calling thread busy and returns its record, or returns null if the current call must
/// not be recorded. `set_busy(false)` ends the claim.
inline Thread* claim_thread(Word sp = KAPPA_FRAME_END) {
  Thread* thread = tls_state.thread;
  if (thread == nullptr || is_thread_busy(sp) || !thread->has_scope_capacity()) return nullptr;
  set_busy(true);
  return thread;
}

/// Like `claim_thread`, but first starts recording this process and thread if necessary.
KAPPA_EXPORT Thread* start_and_claim_thread();

/// Makes `thread` the calling thread's record, and starts its sampling and counters.
void attach_thread(Thread* thread);

/// Limits `anchor` to the calling thread's stack. If `sp` is on another stack, such as a
/// coroutine's, the result allows no unwinding.
inline Anchor clamp_anchor(Anchor anchor, Word sp) {
  if (sp < tls_state.stack_begin || sp >= tls_state.stack_end) return {anchor.node, sp};
  return {anchor.node, anchor.limit < tls_state.stack_end ? anchor.limit : tls_state.stack_end};
}

inline std::uint32_t Thread::find_call_node(Registers caller, Call call, Word address) {
  return paths.find_call_node(clamp_anchor(anchor, caller.sp), caller, call, address);
}

inline void Thread::move_to_node(std::uint32_t node, Word time) {
  ThreadPosition& position = get_position();
  std::uint32_t common_ancestor = paths[node].parent;
  if (node == position.node) {
    ++paths[node].visits;
  } else {
    common_ancestor = paths.count_visit(position.node, node);
  }
  if (timed_node_ == 0) {
    // Short intervals accumulate until the next sample attributes them.
    const Word gap = time - position.last_event_ticks;
    if (gap < process.min_sampled_gap) {
      position.unassigned_ticks += gap;
    } else {
      paths[paths[common_ancestor].call == Call::frame ? common_ancestor : anchor.node].ticks +=
          gap;
    }
  }
  if (process.has_counters) [[unlikely]] {
    charge_counters(timed_node_ != 0 ? timed_node_ : paths[node].parent);
  }
  position.node = node;
}

inline void Thread::open_scope(std::uint32_t node, Word time) {
  ThreadPosition& position = get_position();
  ++position.version;
  emit_compiler_barrier();
  move_to_node(node, time);
  Scope& scope = scopes_[depth_];
  scope = {anchor, timed_node_, false, time};
  if (timed_node_ != 0) paths[timed_node_].ticks += time;
  const ScopeKind scope_kind = get_call_info(paths[node].call).scope_kind;
  timed_node_ = scope_kind == ScopeKind::leaf ? node : 0;
  // A block may be open already, in a task that is suspended.
  scope.is_timed_block = scope_kind == ScopeKind::block && paths[node].ticks >= 0;
  if (timed_node_ != 0 || scope.is_timed_block) paths[node].ticks -= time;
  position.scopes[depth_] = node;
  position.depth = ++depth_;
  position.wait_target_count = 0;
  position.polling_start_ticks = 0;
  position.last_event_ticks = time;
  emit_compiler_barrier();
  ++position.version;
}

inline void Thread::close_scope(Word time) {
  check_blocked_time(time);
  ThreadPosition& position = get_position();
  ++position.version;
  emit_compiler_barrier();
  position.depth = --depth_;
  const Scope& scope = scopes_[depth_];
  const std::uint32_t node = position.scopes[depth_];
  if (timed_node_ != 0 || scope.is_timed_block) paths[node].ticks += time;
  if (timed_node_ == 0) {
    const Word gap = time - position.last_event_ticks;
    if (gap < process.min_sampled_gap) {
      position.unassigned_ticks += gap;
    } else {
      paths[scope.is_timed_block ? paths[node].parent : anchor.node].ticks += gap;
    }
  }
  if (process.has_counters) [[unlikely]] {
    if (tls_state.thread == this) charge_counters(scope.is_timed_block ? paths[node].parent : node);
  }
  anchor = scope.anchor;
  timed_node_ = scope.outer_timed_node;
  if (timed_node_ != 0) paths[timed_node_].ticks -= time;
  position.node = timed_node_ != 0 ? timed_node_ : node;
  position.last_event_ticks = time;
  emit_compiler_barrier();
  ++position.version;
}

/// The scope of a recorded call that runs no user code. The thread must be claimed, and the
/// destructor ends the claim.
class Visit {
 public:
  Visit(Thread& calling_thread, Registers caller, Call call, Word address = 0)
      : thread{calling_thread} {
    const std::uint32_t node = thread.find_call_node(caller, call, address);
    thread.enter_scope(node, read_ticks());
    set_open_call(thread, this, caller);
  }
  Visit(const Visit&) = delete;
  ~Visit() {
    tls_state.open_call.frame_address = 0;
    thread.leave_scope(return_ticks_ != 0 ? return_ticks_ : read_ticks());
    set_busy(false);
  }

  /// Logs the time of the call's return, which the following events then have. Idempotent.
  void log_return() {
    if (return_ticks_ == 0)
      thread.log.write_event_at(return_ticks_ = read_ticks(), RecordKind::tick);
  }

  Thread& thread;

 private:
  Word return_ticks_ = 0;
};

}  // namespace kappa::recorder
