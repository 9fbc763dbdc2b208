#include "recorder/preload/unobserved_work.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "recorder/preload/next_symbol.h"
#include "recorder/preload/process.h"

namespace kappa::recorder {
namespace {

// An idle worker of OpenBLAS spins for about 100 ms before it sleeps.
constexpr Word min_significant_ns = 150'000'000;
constexpr Word max_thread_id = Word{1} << 22;  // the kernel's PID_MAX_LIMIT

// One bit for each thread id. Only the pages in use take up memory.
std::array<Word, max_thread_id / 64> known_threads;

std::atomic_ref<Word> get_known_word(Word thread_id) {
  return std::atomic_ref{known_threads[thread_id % max_thread_id / 64]};
}
bool is_known_thread_id(Word thread_id) {
  return (get_known_word(thread_id) >> thread_id % 64 & 1) != 0;
}

/// The kernel's encoding of a thread's processor clock, as in pthread_getcpuclockid().
clockid_t get_cpu_clock(Word thread_id) { return static_cast<clockid_t>(~thread_id << 3 | 6); }

void check_thread(Word thread_id) {
  static constinit std::atomic_flag is_reported;
  if (process.state != nullptr && !is_known_thread_id(thread_id) &&
      is_cpu_time_significant(get_cpu_clock(thread_id), *process.state) &&
      !is_reported.test_and_set()) {
    process.report_not_observed(
        "the work of threads that a library started while it was loaded or under RTLD_DEEPBIND");
  }
}

void check_running_threads() {
  const File directory{"/proc/self/task", O_RDONLY | O_DIRECTORY};
  alignas(dirent64) std::array<char, 512> entries;
  while (directory) {
    const long size =
        invoke_syscall(SYS_getdents64, directory.get_descriptor(), entries.data(), entries.size());
    if (size <= 0) return;
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[offset]);
      if (const Word thread_id = std::strtoul(entry->d_name, nullptr, 10)) check_thread(thread_id);
      offset += entry->d_reclen;
    }
  }
}

}  // namespace

bool is_cpu_time_significant(clockid_t cpu_clock, const ProcessState& state) {
  timespec cpu_time{};
  invoke_syscall(SYS_clock_gettime, cpu_clock, &cpu_time);
  return is_duration_significant(
      static_cast<Word>(cpu_time.tv_sec * 1'000'000'000 + cpu_time.tv_nsec), state);
}

bool is_duration_significant(Word cpu_ns, const ProcessState& state) {
  return cpu_ns >= min_significant_ns &&
         cpu_ns >= (get_steady_ns() - state.start_clocks.steady_ns) / 20;
}

void mark_thread_known() {
  const Word thread_id = gettid();
  get_known_word(thread_id) |= Word{1} << thread_id % 64;
}

bool is_thread_known() { return is_known_thread_id(gettid()); }

void check_thread_at_end() {
  static pthread_key_t key = [] {
    pthread_key_t new_key{};
    pthread_key_create(&new_key, [](void*) { check_thread(gettid()); });
    return new_key;
  }();
  pthread_setspecific(key, &key);
}

void report_unobserved_threads() {
  check_running_threads();
  if (process.state->thread_count > 1 && has_executable_string("\nlibgomp: ")) {
    process.report_not_observed("OpenMP on a libgomp that is linked statically");
  }
}

// The child of a fork() usually ends in one of these, which run no destructor.
// NOLINTBEGIN(bugprone-reserved-identifier)
KAPPA_LIBC_SYMBOL(_exit)
KAPPA_ENTRY void _exit(int status) {
  process.check_child_cpu_time();
  process.record_exit(status);
  KAPPA_LIBC(_exit)(status);
  std::unreachable();
}
KAPPA_ENTRY void _Exit(int status) noexcept { _exit(status); }
KAPPA_LIBC_SYMBOL(quick_exit)
KAPPA_ENTRY void kappa_wrap_quick_exit(int status) asm("quick_exit");
void kappa_wrap_quick_exit(int status) {
  process.check_child_cpu_time();
  process.record_exit(status);
  KAPPA_LIBC_AS(void(int), quick_exit)(status);
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace kappa::recorder
