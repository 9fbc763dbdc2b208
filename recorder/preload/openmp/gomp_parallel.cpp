// A parallel region is recorded by passing libgomp a trampoline that calls the outlined body.
#include <cstdlib>
#include <new>
#include <utility>

#include "recorder/preload/openmp/gomp.h"

extern "C" int omp_get_thread_num();
extern "C" int omp_get_num_threads();
extern "C" int omp_get_max_threads();

namespace kappa::recorder {
namespace {

using Body = void(void*);

struct ParallelRegion {
  void* reductions;  // must be first: libgomp reads it at the start of the data
  Body* body;
  void* data;
  Call worksharing;  // the loop or sections of a combined directive, or `frame`
  RuntimeIndex runtime;
  RuntimeIndex outer_runtime = runtime_selection.region;
  Thread* master = nullptr;  // null unless it has been claimed
  bool is_recorded = false;
  Team team;
  ParallelRegion* outer_split_region = nullptr;
};

/// The innermost region that this thread has forked, if it did so with a `GOMP_parallel*_start`.
__thread ParallelRegion* split_region __attribute__((tls_model("initial-exec")));

void fork_region(ParallelRegion& region, Registers caller, unsigned threads) {
  region.outer_split_region = std::exchange(split_region, nullptr);
  region.master = is_llvm_runtime(region.runtime) ? nullptr : start_and_claim_thread();
  if (region.master == nullptr) return;
  if (threads == 0)
    threads = KAPPA_RUNTIME_FUNCTION(omp_get_max_threads, omp_get_max_threads, region.runtime)();
  region.is_recorded = fork_team(region.team, *region.master, caller,
                                 get_entry_address(region.body), threads, region.runtime);
}

void join_region(ParallelRegion& region) {
  if (region.is_recorded) join_team(region.team);
  if (region.master != nullptr) set_busy(false);
  runtime_selection.region = region.outer_runtime;
  split_region = region.outer_split_region;
}

/// Returns null if the calling thread's part of the region is not recorded.
Thread* enter_region(ParallelRegion& region, Word stack_limit) {
  runtime_selection.region = region.runtime;
  if (!region.is_recorded) return nullptr;
  set_busy(true);
  Thread* member = begin_member(
      region.team, KAPPA_RUNTIME_FUNCTION(omp_get_thread_num, omp_get_thread_num, region.runtime)(),
      KAPPA_RUNTIME_FUNCTION(omp_get_num_threads, omp_get_num_threads, region.runtime)(),
      stack_limit);
  if (member == nullptr) return nullptr;
  if (region.worksharing != Call::frame) {
    member->enter_scope(member->get_anchor_child(region.worksharing, region.team.address),
                        read_ticks());
  }
  set_busy(false);
  return member;
}

void run_member(void* argument) {
  ParallelRegion& region = *static_cast<ParallelRegion*>(argument);
  Thread* member = enter_region(region, KAPPA_STACK_LIMIT);
  region.body(region.data);
  if (member == nullptr) return;
  set_busy(true);
  enter_closing_barrier(*member);
}

}  // namespace

// All arguments and results are integers or pointers, so each wrapper forwards as many words as the
// longest signature of its family has. The body's address selects the runtime, since the call
// itself can be a tail call.
#define KAPPA_PARALLEL(name, shared_work, reduces)                                                \
  KAPPA_ENTRY Word GOMP_##name(Body* body, void* data, unsigned threads, Word a, Word b, Word c,  \
                               Word d, Word e) {                                                  \
    ParallelRegion region{(reduces) ? *static_cast<void**>(data) : nullptr, body, data,           \
                          Call::shared_work, select_gomp_runtime(reinterpret_cast<void*>(body))}; \
    fork_region(region, KAPPA_CALLER, threads);                                                   \
    const Word result = KAPPA_RUNTIME_FUNCTION(GOMP_##name, GOMP_##name, region.runtime)(         \
        run_member, &region, threads, a, b, c, d, e);                                             \
    join_region(region);                                                                          \
    return result;                                                                                \
  }
KAPPA_PARALLEL(parallel, frame, false)
KAPPA_PARALLEL(parallel_reductions, frame, true)
KAPPA_PARALLEL(parallel_sections, sections, false)
KAPPA_PARALLEL(parallel_loop_static, loop, false)
KAPPA_PARALLEL(parallel_loop_dynamic, loop, false)
KAPPA_PARALLEL(parallel_loop_guided, loop, false)
KAPPA_PARALLEL(parallel_loop_runtime, loop, false)
KAPPA_PARALLEL(parallel_loop_nonmonotonic_dynamic, loop, false)
KAPPA_PARALLEL(parallel_loop_nonmonotonic_guided, loop, false)
KAPPA_PARALLEL(parallel_loop_nonmonotonic_runtime, loop, false)
KAPPA_PARALLEL(parallel_loop_maybe_nonmonotonic_runtime, loop, false)

// In the split form, which gcc before 4.9 and Polly emit, the master calls the body itself and then
// `GOMP_parallel_end`.
#define KAPPA_PARALLEL_START(name, shared_work)                                                    \
  KAPPA_ENTRY void GOMP_##name(Body* body, void* data, unsigned threads, Word a, Word b, Word c,   \
                               Word d) {                                                           \
    ParallelRegion* region =                                                                       \
        new (std::nothrow) ParallelRegion{nullptr, body, data, Call::shared_work,                  \
                                          select_gomp_runtime(reinterpret_cast<void*>(body))};     \
    if (region == nullptr) std::abort(); /* as libgomp does when it cannot allocate the team */    \
    fork_region(*region, KAPPA_CALLER, threads);                                                   \
    split_region = region;                                                                         \
    KAPPA_RUNTIME_FUNCTION(GOMP_##name, GOMP_##name, region->runtime)(run_member, region, threads, \
                                                                      a, b, c, d);                 \
    enter_region(*region, KAPPA_CALLER.sp);                                                        \
  }
KAPPA_PARALLEL_START(parallel_start, frame)
KAPPA_PARALLEL_START(parallel_sections_start, sections)
KAPPA_PARALLEL_START(parallel_loop_static_start, loop)
KAPPA_PARALLEL_START(parallel_loop_dynamic_start, loop)
KAPPA_PARALLEL_START(parallel_loop_guided_start, loop)
KAPPA_PARALLEL_START(parallel_loop_runtime_start, loop)

KAPPA_ENTRY void GOMP_parallel_end() {
  ParallelRegion* region = split_region;
  if (region == nullptr) return KAPPA_GOMP(GOMP_parallel_end)();
  if (region->is_recorded && region->master->team == &region->team) {
    set_busy(true);
    enter_closing_barrier(*region->master);
  }
  KAPPA_RUNTIME_FUNCTION(GOMP_parallel_end, GOMP_parallel_end, region->runtime)();
  join_region(*region);
  delete region;
}

}  // namespace kappa::recorder
