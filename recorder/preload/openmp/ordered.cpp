// `ordered` blocks and doacross dependences, on both runtimes. OMPT is not used: it reports only
// some of their waits, and reports a release after the next thread may have continued.
//
// A wait is a visit to `Call::ordered`. A post is logged before the runtime makes it visible.
#include "recorder/preload/openmp/ordered.h"

#include <algorithm>
#include <cstdarg>
#include <span>
#include <utility>

#include "recorder/preload/openmp/gomp.h"

namespace kappa::recorder {
namespace {

struct OrderedLoop {
  unsigned dimension_count;  // of the doacross loop that the thread began last
  bool has_entered_ordered;  // in the current iteration or chunk
};
__thread OrderedLoop ordered_loop __attribute__((tls_model("initial-exec")));
std::atomic<unsigned> max_dimension_count;

Thread* claim_llvm_member() { return claim_team_member(ompt_team); }
Thread* claim_any_member() {
  return is_llvm_runtime(runtime_selection.last) ? claim_llvm_member() : claim_member();
}

std::uint32_t hash_iteration(const Word* iteration) {
  Word hash = 0;
  for (const Word index : std::span{iteration, ordered_loop.dimension_count})
    hash = hash_word(hash + index + 1);
  return std::min(get_high_half(hash), model::no_post_key - 1);
}

void record_post(Thread* member, Registers caller, std::uint32_t key) {
  if (member == nullptr) return;
  log_post(*member, member->find_call_node(caller, Call::ordered), key);
  set_busy(false);
}

/// Records `wait()`. `line_address` is 0 under gcc, which gives these calls no line of their own.
auto record_wait(Thread* member, Registers caller, Word line_address, std::uint32_t key,
                 auto wait) {
  if (member == nullptr) return wait();
  const Visit visit{*member, caller, Call::ordered, line_address};
  if (key != model::no_post_key) log_parameter(*member, model::Parameter::ordered_wait, key);
  return wait();
}

/// libgomp releases the ordered lock at the end of a chunk, and first waits for it if no iteration
/// has.
bool finish_chunk(Registers caller, bool (*next)(void*, void*), void* begin, void* end) {
  const bool has_entered_ordered = std::exchange(ordered_loop.has_entered_ordered, false);
  record_post(
      has_entered_ordered && is_llvm_runtime(runtime_selection.last) ? nullptr : claim_any_member(),
      caller, model::no_post_key);
  return record_wait(has_entered_ordered ? nullptr : claim_any_member(), caller, 0,
                     model::no_post_key, [&] { return next(begin, end); });
}

/// libomp releases the ordered lock at the end of the block, or else at the end of the iteration.
void finish_iteration(Registers caller, void (*next)(void*, int), void* location, int thread) {
  if (std::exchange(ordered_loop.has_entered_ordered, false)) return next(location, thread);
  record_post(claim_llvm_member(), caller, model::no_post_key);
  record_wait(claim_llvm_member(), caller, caller.pc, model::no_post_key,
              [&] { next(location, thread); });
}

constexpr unsigned register_argument_count = 6;

/// Passes on an iteration vector of up to `register_argument_count + stack_argument_count` words.
/// On x86-64, a large struct argument has the layout of its words as separate stack arguments.
template <unsigned stack_argument_count>
[[gnu::noinline]] void wait_for_iteration(Registers caller, void (*next)(Word, ...), Word first,
                                          std::va_list rest) {
  std::array<Word, register_argument_count + stack_argument_count> iteration{first};
  const unsigned count = std::min<unsigned>(max_dimension_count, iteration.size());
  for (unsigned index = 1; index < count; ++index) iteration[index] = va_arg(rest, Word);
  std::array<Word, stack_argument_count> stack_arguments{};
  std::ranges::copy(std::span{iteration}.subspan(register_argument_count), stack_arguments.begin());
  record_wait(claim_any_member(), caller, 0, hash_iteration(iteration.data()), [&] {
    next(first, iteration[1], iteration[2], iteration[3], iteration[4], iteration[5],
         stack_arguments);
  });
}

constexpr unsigned max_stack_argument_count = 512;

}  // namespace

void begin_doacross_loop(unsigned dimension_count) {
  ordered_loop.dimension_count =
      std::min(dimension_count, register_argument_count + max_stack_argument_count);
  for (unsigned current_max = max_dimension_count;
       current_max < dimension_count &&
       !max_dimension_count.compare_exchange_weak(current_max, dimension_count);) {
  }
}

KAPPA_ENTRY void GOMP_ordered_start() {
  const auto next = KAPPA_GOMP(GOMP_ordered_start);
  record_wait(claim_any_member(), KAPPA_CALLER, 0, model::no_post_key, next);
  ordered_loop.has_entered_ordered = true;
}

#define KAPPA_NEXT_CHUNK(name)                                              \
  KAPPA_ENTRY bool GOMP_##name(void* begin, void* end) {                    \
    return finish_chunk(KAPPA_CALLER, KAPPA_GOMP(GOMP_##name), begin, end); \
  }
#define KAPPA_SCHEDULE(kind) \
  KAPPA_NEXT_CHUNK(loop_ordered_##kind##_next) KAPPA_NEXT_CHUNK(loop_ull_ordered_##kind##_next)
KAPPA_SCHEDULE(static)
KAPPA_SCHEDULE(dynamic)
KAPPA_SCHEDULE(guided)
KAPPA_SCHEDULE(runtime)

#define KAPPA_DOACROSS(prefix)                                                \
  KAPPA_ENTRY void prefix##_post(const Word* iteration) {                     \
    const auto next = KAPPA_GOMP(prefix##_post);                              \
    record_post(claim_any_member(), KAPPA_CALLER, hash_iteration(iteration)); \
    next(iteration);                                                          \
  }                                                                           \
  KAPPA_ENTRY void prefix##_wait(Word first, ...) {                           \
    std::va_list rest;                                                        \
    va_start(rest, first);                                                    \
    const auto wait = max_dimension_count <= register_argument_count + 4      \
                          ? wait_for_iteration<4>                             \
                          : wait_for_iteration<max_stack_argument_count>;     \
    wait(KAPPA_CALLER, KAPPA_GOMP(prefix##_wait), first, rest);               \
    va_end(rest);                                                             \
  }
KAPPA_DOACROSS(GOMP_doacross)
KAPPA_DOACROSS(GOMP_doacross_ull)

// NOLINTBEGIN(bugprone-reserved-identifier): libomp's names
KAPPA_ENTRY void __kmpc_ordered(void* location, int thread) {
  const auto next = KAPPA_LLVM(__kmpc_ordered);
  const Registers caller = KAPPA_CALLER;
  record_wait(claim_llvm_member(), caller, caller.pc, model::no_post_key,
              [&] { next(location, thread); });
  ordered_loop.has_entered_ordered = true;
}
KAPPA_ENTRY void __kmpc_end_ordered(void* location, int thread) {
  record_post(claim_llvm_member(), KAPPA_CALLER, model::no_post_key);
  KAPPA_LLVM(__kmpc_end_ordered)(location, thread);
}

#define KAPPA_FINISH_ITERATION(name)                                    \
  KAPPA_ENTRY void name(void* location, int thread) {                   \
    finish_iteration(KAPPA_CALLER, KAPPA_LLVM(name), location, thread); \
  }
KAPPA_FINISH_ITERATION(__kmpc_dispatch_fini_4)
KAPPA_FINISH_ITERATION(__kmpc_dispatch_fini_4u)
KAPPA_FINISH_ITERATION(__kmpc_dispatch_fini_8)
KAPPA_FINISH_ITERATION(__kmpc_dispatch_fini_8u)

KAPPA_ENTRY void __kmpc_doacross_init(void* location, int thread, int dimension_count,
                                      const void* dimensions) {
  begin_doacross_loop(dimension_count);
  KAPPA_LLVM(__kmpc_doacross_init)(location, thread, dimension_count, dimensions);
}
KAPPA_ENTRY void __kmpc_doacross_wait(void* location, int thread, const Word* iteration) {
  const auto next = KAPPA_LLVM(__kmpc_doacross_wait);
  const Registers caller = KAPPA_CALLER;
  record_wait(claim_llvm_member(), caller, caller.pc, hash_iteration(iteration),
              [&] { next(location, thread, iteration); });
}
KAPPA_ENTRY void __kmpc_doacross_post(void* location, int thread, const Word* iteration) {
  record_post(claim_llvm_member(), KAPPA_CALLER, hash_iteration(iteration));
  KAPPA_LLVM(__kmpc_doacross_post)(location, thread, iteration);
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace kappa::recorder
