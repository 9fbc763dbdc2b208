// The constructs within a parallel region of libgomp: work sharing, barriers and mutual exclusion.
#include "recorder/preload/openmp/gomp.h"

#include <algorithm>

#include "recorder/preload/openmp/locks.h"
#include "recorder/preload/openmp/ordered.h"

namespace kappa::recorder {
namespace {

/// libgomp is not called at the end of a single block, so the block ends at the next construct.
void end_single(Thread& member) {
  if (member.is_innermost_scope(Call::single)) member.leave_scope(read_ticks());
}

void begin_worksharing(Registers caller, Call call) {
  if (Thread* member = claim_member()) {
    end_single(*member);
    const std::uint32_t node = member->find_call_node(caller, call);
    member->enter_scope(node, read_ticks());
    set_busy(false);
  }
}

void end_worksharing(Thread& member) {
  if (member.is_innermost_scope(Call::loop) || member.is_innermost_scope(Call::sections))
    member.leave_scope(read_ticks());
}

Word record_barrier(Registers caller, Call call, auto next) {
  Thread* member = claim_member();
  if (member == nullptr) return next();
  end_single(*member);
  publish_pause_state(*member);
  const std::uint32_t node = member->find_call_node(caller, call);
  member->enter_scope(node, read_ticks());
  const Word result = next();
  member->leave_scope(read_ticks());
  if (call == Call::implicit_barrier) end_worksharing(*member);
  apply_pause_state(*member);
  set_busy(false);
  return result;
}

void end_worksharing_nowait(void (*next)()) {
  if (Thread* member = claim_member()) {
    end_worksharing(*member);
    set_busy(false);
  }
  next();
}

template <class... Name>
void start_critical(Registers caller, Word lock, void (*next)(Name...), Name... name) {
  Thread* member = claim_member();
  if (member == nullptr) return next(name...);
  const std::uint32_t node = member->find_call_node(caller, Call::critical);
  member->enter_scope(node, read_ticks());
  next(name...);
  begin_critical(*member, lock);
  set_busy(false);
}

template <class... Name>
void finish_critical(Word lock, void (*next)(Name...), Name... name) {
  if (Thread* member = claim_member()) {
    end_critical(*member, lock);
    set_busy(false);
  }
  next(name...);
}

constexpr Word unnamed_critical = 1;

/// The number of threads in `GOMP_atomic_start`.
std::atomic<unsigned> atomic_waiter_count;
constexpr std::uint32_t atomic_post_key = 0;

}  // namespace

// All arguments and results are integers or pointers, so each wrapper forwards as many words as the
// longest signature of its family has. The first argument of a doacross loop is its dimension
// count.
#define KAPPA_WORK(name, call, is_doacross)                                                    \
  KAPPA_ENTRY Word GOMP_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, \
                               Word i, Word j) {                                               \
    const auto next = KAPPA_GOMP(GOMP_##name);                                                 \
    if (is_doacross) begin_doacross_loop(static_cast<unsigned>(a));                            \
    begin_worksharing(KAPPA_CALLER, Call::call);                                               \
    return next(a, b, c, d, e, f, g, h, i, j);                                                 \
  }
#define KAPPA_LOOP(kind, is_doacross) \
  KAPPA_WORK(loop_##kind, loop, is_doacross) KAPPA_WORK(loop_ull_##kind, loop, is_doacross)
#define KAPPA_SCHEDULE(kind) \
  KAPPA_LOOP(kind, false) KAPPA_LOOP(ordered_##kind, false) KAPPA_LOOP(doacross_##kind, true)
// clang-format off
KAPPA_SCHEDULE(start)
KAPPA_SCHEDULE(static_start)
KAPPA_SCHEDULE(dynamic_start)
KAPPA_SCHEDULE(guided_start)
KAPPA_SCHEDULE(runtime_start)
KAPPA_LOOP(nonmonotonic_dynamic_start, false)
KAPPA_LOOP(nonmonotonic_guided_start, false)
KAPPA_LOOP(nonmonotonic_runtime_start, false)
KAPPA_LOOP(maybe_nonmonotonic_runtime_start, false)
KAPPA_WORK(sections_start, sections, false)
KAPPA_WORK(sections2_start, sections, false)
// clang-format on

#define KAPPA_BARRIER(name, call)                                             \
  KAPPA_ENTRY Word GOMP_##name() {                                            \
    return record_barrier(KAPPA_CALLER, Call::call, KAPPA_GOMP(GOMP_##name)); \
  }
KAPPA_BARRIER(barrier, barrier)
KAPPA_BARRIER(barrier_cancel, barrier)
KAPPA_BARRIER(loop_end, implicit_barrier)
KAPPA_BARRIER(loop_end_cancel, implicit_barrier)
KAPPA_BARRIER(sections_end, implicit_barrier)
KAPPA_BARRIER(sections_end_cancel, implicit_barrier)

// A construct with a task reduction has a second barrier, after the values are combined.
KAPPA_ENTRY void GOMP_workshare_task_reduction_unregister(bool is_cancelled) {
  const auto next = KAPPA_GOMP(GOMP_workshare_task_reduction_unregister);
  if (is_cancelled) return next(true);
  record_barrier(KAPPA_CALLER, Call::implicit_barrier, [next] {
    next(false);
    return Word{0};
  });
}

KAPPA_ENTRY void GOMP_loop_end_nowait() {
  end_worksharing_nowait(KAPPA_GOMP(GOMP_loop_end_nowait));
}
KAPPA_ENTRY void GOMP_sections_end_nowait() {
  end_worksharing_nowait(KAPPA_GOMP(GOMP_sections_end_nowait));
}

KAPPA_ENTRY bool GOMP_single_start() {
  const bool is_executor = KAPPA_GOMP(GOMP_single_start)();
  if (is_executor) begin_worksharing(KAPPA_CALLER, Call::single);
  return is_executor;
}

// With copyprivate, the other threads wait in copy_start, and the executing thread in copy_end.
KAPPA_ENTRY void* GOMP_single_copy_start() {
  const auto next = KAPPA_GOMP(GOMP_single_copy_start);
  Thread* member = claim_member();
  if (member == nullptr) return next();
  end_single(*member);
  const Word time = read_ticks();
  void* copy_data = next();
  const Call call = copy_data == nullptr ? Call::single : Call::implicit_barrier;
  member->enter_scope(member->find_call_node(KAPPA_CALLER, call),
                      std::max(time, member->get_position().last_event_ticks));
  if (copy_data != nullptr) member->leave_scope(read_ticks());
  set_busy(false);
  return copy_data;
}
KAPPA_ENTRY void GOMP_single_copy_end(void* copy_data) {
  const auto next = KAPPA_GOMP(GOMP_single_copy_end);
  Thread* member = claim_member();
  if (member == nullptr) return next(copy_data);
  end_single(*member);
  const Visit visit{*member, KAPPA_CALLER, Call::implicit_barrier};
  next(copy_data);
}

KAPPA_ENTRY void GOMP_critical_start() {
  start_critical(KAPPA_CALLER, unnamed_critical, KAPPA_GOMP(GOMP_critical_start));
}
KAPPA_ENTRY void GOMP_critical_end() {
  finish_critical(unnamed_critical, KAPPA_GOMP(GOMP_critical_end));
}
KAPPA_ENTRY void GOMP_critical_name_start(Word name) {
  start_critical(KAPPA_CALLER, name, KAPPA_GOMP(GOMP_critical_name_start), name);
}
KAPPA_ENTRY void GOMP_critical_name_end(Word name) {
  finish_critical(name, KAPPA_GOMP(GOMP_critical_name_end), name);
}

// One lock guards atomic updates that have no instruction, and the combining of most reductions.
// It is rarely held for long, so only a wait for it is logged.
KAPPA_ENTRY void GOMP_atomic_start() {
  constexpr Word min_wait_ns = 5000;
  const auto next = KAPPA_GOMP(GOMP_atomic_start);
  Thread* member = claim_member();
  if (member == nullptr) return next();
  const Word begin = read_ticks();
  ++atomic_waiter_count;
  next();
  --atomic_waiter_count;
  if (const Word end = read_ticks(); end - begin > process.to_ticks(min_wait_ns)) {
    member->enter_scope(member->find_call_node(KAPPA_CALLER, Call::atomic), begin);
    log_parameter(*member, model::Parameter::ordered_wait, atomic_post_key);
    member->leave_scope(end);
  }
  set_busy(false);
}
KAPPA_ENTRY void GOMP_atomic_end() {
  const auto next = KAPPA_GOMP(GOMP_atomic_end);
  if (Thread* member = atomic_waiter_count != 0 ? claim_member() : nullptr) {
    log_post(*member, member->find_call_node(KAPPA_CALLER, Call::atomic), atomic_post_key);
    set_busy(false);
  }
  next();
}

}  // namespace kappa::recorder
