// The hooks of -finstrument-functions, and the marks of kappa.h.
#include "recorder/preload/next_symbol.h"
#include "recorder/preload/thread.h"

namespace kappa::recorder {
namespace {

// A function is filtered out once `filter_visit_count` visits have a mean duration below
// `min_mean_visit_ns`. It still appears in samples and in the call paths of its callees.
constexpr Word filter_visit_count = 1000;
constexpr Word min_mean_visit_ns = 5000;

constexpr int filter_bits = 14;
constinit std::array<std::atomic<Word>, 1 << filter_bits> filtered_functions{};

std::atomic<Word>& get_filter_slot(Word entry) {
  return filtered_functions[hash_word(entry) >> (64 - filter_bits)];
}

/// Leaves the innermost scope with `call` and `address`, and the scopes inside it that a jump or an
/// exception left open. Returns false if there is none.
bool leave_user_region(Thread& thread, Call call, Word address) {
  for (std::uint32_t level = thread.get_depth(); level-- > 0;) {
    const Node& scope = thread.get_scope_node(level);
    if (scope.call == call && scope.address == address) {
      thread.leave_to_depth(level, read_ticks());
      return true;
    }
    const bool may_be_left_open =
        scope.call == Call::function || scope.call == Call::marked || scope.call == Call::single;
    if (!may_be_left_open) break;
  }
  return false;
}

/// Adds the visit that has just ended to the totals of the function `entry`, and filters the
/// function out if it is short. The totals span all call paths, since a recursive function has
/// many.
void update_function_filter(const Thread& thread, Word entry) {
  struct Totals {
    Word entry, visits, ticks;
  };
  static __thread Totals* table __attribute__((tls_model("initial-exec")));
  if (table == nullptr) table = static_cast<Totals*>(reserve_memory(sizeof(Totals) << filter_bits));
  if (table == nullptr) return;
  Totals& totals = table[&get_filter_slot(entry) - filtered_functions.data()];
  if (totals.entry != entry) totals = {entry, 0, 0};
  totals.ticks +=
      thread.get_position().last_event_ticks - thread.get_enter_ticks(thread.get_depth());
  if (++totals.visits < filter_visit_count) return;
  if (totals.ticks < process.to_ticks(min_mean_visit_ns * totals.visits))
    get_filter_slot(entry) = entry;
  totals = {};
}

void enter_user_region(Thread& thread, Registers caller, Call call, Word address) {
  const std::uint32_t node = thread.find_call_node(caller, call, address);
  thread.enter_scope(node, read_ticks());
}

std::uint32_t intern_region_name(std::string_view name) {
  static constinit std::array<std::atomic<std::uint32_t>, 1 << 16> refs{};
  static SpinLock insert_lock;
  const Word hash = std::hash<std::string_view>{}(name);
  for (Word probe = 0; probe < 64; ++probe) {
    std::atomic<std::uint32_t>& slot = refs[(hash + probe) % refs.size()];
    if (slot == 0) {
      insert_lock.lock();
      if (slot == 0) slot = process.add_definition(DefinitionKind::text, hash, name);
      insert_lock.unlock();
    }
    if (slot == 0 || process.get_definition<Word>(slot) == hash) return slot;
  }
  return 0;
}

/// The number of open visits too deep to record. Their exits must not close a recorded scope.
__thread std::uint32_t unrecorded_depth __attribute__((tls_model("initial-exec")));

}  // namespace

KAPPA_ENTRY void __cyg_profile_func_enter(void* function, void* /*site*/) {
  const Word entry = reinterpret_cast<Word>(function) | entry_flag;
  if (!process.is_loaded || get_filter_slot(entry).load(std::memory_order_relaxed) == entry ||
      is_thread_busy()) {
    return;
  }
  if (tls_state.is_attached && tls_state.thread == nullptr) return;  // as in the child of a fork()
  if (unrecorded_depth != 0 ||
      (tls_state.thread != nullptr && tls_state.thread->get_depth() >= max_scopes / 2)) {
    ++unrecorded_depth;
  } else if (Thread* thread = start_and_claim_thread()) {
    enter_user_region(*thread, KAPPA_CALLER, Call::function, entry);
    set_busy(false);
  }
}

KAPPA_ENTRY void __cyg_profile_func_exit(void* function, void* /*site*/) {
  const Word entry = reinterpret_cast<Word>(function) | entry_flag;
  if (tls_state.thread == nullptr || is_thread_busy()) return;
  const bool is_filtered = get_filter_slot(entry).load(std::memory_order_relaxed) == entry;
  if (unrecorded_depth != 0) {
    if (!is_filtered) --unrecorded_depth;
    return;
  }
  const std::uint32_t depth = tls_state.thread->get_depth();
  if (is_filtered && (depth == 0 || tls_state.thread->get_scope_node(depth - 1).address != entry))
    return;
  set_busy(true);
  if (leave_user_region(*tls_state.thread, Call::function, entry))
    update_function_filter(*tls_state.thread, entry);
  set_busy(false);
}

KAPPA_ENTRY void kappa_recorder_begin(const char* name) {
  if (Thread* thread = name != nullptr ? start_and_claim_thread() : nullptr) {
    if (thread->get_depth() < max_scopes / 2) {
      enter_user_region(*thread, KAPPA_CALLER, Call::marked, intern_region_name(name));
    }
    set_busy(false);
  }
}

KAPPA_ENTRY void kappa_recorder_end(const char* name) {
  if (Thread* thread = name != nullptr ? claim_thread() : nullptr) {
    leave_user_region(*thread, Call::marked, intern_region_name(name));
    set_busy(false);
  }
}

}  // namespace kappa::recorder
