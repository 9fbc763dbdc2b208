#include "recorder/preload/system.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <ctime>
#include <optional>

namespace kappa::recorder {

bool ticks_are_cycles = false;
constinit std::atomic<bool> is_program_multithreaded = false;

namespace {

Word read_clock_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<Word>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

/// Returns the kernel's `result`, or -1 with errno set if it is an error.
long check_result(long result) {
  if (result >= 0 || result < -4095) return result;
  errno = static_cast<int>(-result);
  return -1;
}

bool is_within_size_limit(std::size_t size) {
  rlimit limit{};
  if (invoke_syscall(SYS_getrlimit, RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur) {
    return true;
  }
  errno = EFBIG;
  return false;
}

/// Runs `function` on a new thread, which borrows the stack and the thread-local storage of the
/// calling thread while that is suspended. Does nothing if the thread cannot be created.
void run_on_temporary_thread(void (*function)(void*), void* argument) {
  const SignalBlocker blocker;
  long result = SYS_clone;
  Word flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK;
  Word stack = 0;  // the same stack pointer
  asm volatile(
      "syscall\n"
      "test %%rax, %%rax\n"
      "jnz 1f\n"
      "sub $128, %%rsp\n"  // the red zone
      "and $-16, %%rsp\n"
      "mov %[argument], %%rdi\n"
      "call *%[function]\n"
      "mov %[exit], %%eax\n"
      "xor %%edi, %%edi\n"
      "syscall\n"
      "1:"
      : "+a"(result), "+D"(flags), "+S"(stack)
      : [function] "b"(function), [argument] "d"(argument), [exit] "i"(SYS_exit)
      : "rcx", "r11", "memory", "cc");
}

}  // namespace

void select_clock() {
  std::array<char, 4> name{};
  File{"/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY}.read_at(
      name.data(), name.size());
  ticks_are_cycles = std::string_view{name.data(), name.size()} == "tsc\n";
}

Word get_steady_ns() { return read_clock_ns(CLOCK_MONOTONIC); }

ClockReading read_clocks() {
  ClockReading best;
  Word min_duration = ~Word{0};
  for (int attempt = 0; attempt < 3; ++attempt) {  // in case one is interrupted
    const Word start_ticks = read_ticks();
    const Word steady = get_steady_ns();
    const Word real = read_clock_ns(CLOCK_REALTIME);
    const Word duration = read_ticks() - start_ticks;
    if (duration < min_duration) best = {ticks_are_cycles ? start_ticks : steady, steady, real};
    min_duration = std::min(min_duration, duration);
  }
  return best;
}

void SpinLock::lock() {
  while (is_locked_.exchange(true, std::memory_order_acquire)) sched_yield();
}

SignalBlocker::SignalBlocker() {
  const Word all_signals = ~Word{0};
  invoke_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all_signals, &previous_mask_, sizeof(Word));
}

SignalBlocker::~SignalBlocker() {
  invoke_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &previous_mask_, nullptr, sizeof(Word));
}

void FixedString::assign(std::initializer_list<std::string_view> parts) {
  std::size_t length = 0;
  for (const std::string_view part : parts) {
    const std::size_t count = std::min(part.size(), characters.size() - 1 - length);
    std::copy_n(part.begin(), part.data() != characters.data() ? count : 0,
                characters.data() + length);
    length += count;
  }
  characters[length] = '\0';
}

DecimalString::DecimalString(Word number) {
  std::to_chars(digits.begin(), digits.end() - 1, number);
}

void write_warning(std::string_view message) {
  const auto to_part = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const std::array parts{to_part("kappa: "), to_part(message), to_part("\n")};
  invoke_syscall(SYS_writev, STDERR_FILENO, parts.data(), parts.size());
}

File::File(const char* path, int flags)
    : descriptor_{static_cast<int>(check_result(invoke_syscall(
          SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644)))} {}

File::~File() {
  if (descriptor_ >= 0) invoke_syscall(SYS_close, descriptor_);
}

bool File::write_at(const void* data, std::size_t size, std::size_t offset) const {
  if (!is_within_size_limit(offset + size)) return false;
  for (std::size_t completed_bytes = 0; completed_bytes < size;) {
    const long count = check_result(
        invoke_syscall(SYS_pwrite64, descriptor_, static_cast<const char*>(data) + completed_bytes,
                       size - completed_bytes, offset + completed_bytes));
    if (count > 0) {
      completed_bytes += count;
    } else if (count == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool File::allocate_blocks(std::size_t offset, std::size_t size) const {
  if (!is_within_size_limit(offset + size)) return false;
  long result = size != 0 ? -EINTR : 0;
  while (result == -EINTR) result = invoke_syscall(SYS_fallocate, descriptor_, 0, offset, size);
  if (result != -EOPNOTSUPP) return check_result(result) == 0;
  // posix_fallocate() would do the same, but through cancellation points.
  static constinit std::array<char, 16384> zeros{};
  for (std::size_t completed_bytes = 0; completed_bytes < size; completed_bytes += zeros.size()) {
    if (!write_at(zeros.data(), std::min(zeros.size(), size - completed_bytes),
                  offset + completed_bytes))
      return false;
  }
  return true;
}

std::size_t File::read_at(void* data, std::size_t size, std::size_t offset) const {
  return std::max(0L, invoke_syscall(SYS_pread64, descriptor_, data, size, offset));
}

bool run_file_operation(bool (*operation)(const void*), const void* argument) {
  if (!is_program_multithreaded.load(std::memory_order_relaxed)) {
    if (operation(argument)) return true;
    if (errno != EMFILE) return false;
  }
  struct Task {
    bool (*operation)(const void*);
    const void* argument;
    std::optional<bool> result;
  } task{operation, argument};
  run_on_temporary_thread(
      [](void* erased) {
        constexpr long close_range_number = 436, close_range_unshare = 2;  // since Linux 5.9
        if (invoke_syscall(close_range_number, 0, ~0U, close_range_unshare) != 0) return;
        Task& pending_task = *static_cast<Task*>(erased);
        pending_task.result = pending_task.operation(pending_task.argument);
      },
      &task);
  return task.result ? *task.result : operation(argument);
}

bool GrowingFile::map_file(const File& file, std::size_t size) {
  const long address = check_result(invoke_syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE,
                                                   MAP_SHARED, file.get_descriptor(), 0));
  if (address == -1) return false;
  data_.store(reinterpret_cast<std::byte*>(address), std::memory_order_release);
  mapped_size_ = size;
  return true;
}

bool GrowingFile::create_file(const char* path, std::size_t size, std::size_t max_size,
                              ByteRange hole) {
  size_ = size;
  max_size_ = max_size;
  return run_file_operation([&] {
    const File file{path, O_RDWR | O_CREAT | O_EXCL};
    if (!file) return false;
    if (file.allocate_blocks(0, hole.begin) && file.allocate_blocks(hole.end, size - hole.end) &&
        map_file(file, size + size / 4)) {
      return true;
    }
    invoke_syscall(SYS_unlink, path);
    return false;
  });
}

bool GrowingFile::allocate_blocks(const char* path, ByteRange range) {
  return run_file_operation([&] {
    const File file{path, O_RDWR};
    return file && file.allocate_blocks(range.begin, range.end - range.begin);
  });
}

bool GrowingFile::reserve(const char* path, std::size_t size) {
  if (size <= size_) return true;
  errno = EFBIG;
  if (size > max_size_) return false;
  const std::size_t new_size = std::min(max_size_, size + size / 8);
  const bool has_grown = run_file_operation([&] {
    const File file{path, O_RDWR};
    return file && file.allocate_blocks(size_, new_size - size_) &&
           (new_size <= mapped_size_ || map_file(file, std::min(max_size_, 2 * new_size)));
  });
  if (has_grown) {
    size_ = new_size;
  } else {
    max_size_ = size_;
  }
  return has_grown;
}

void* reserve_memory(std::size_t bytes) {
  const long address = invoke_syscall(SYS_mmap, nullptr, bytes, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return address < 0 ? nullptr : reinterpret_cast<void*>(address);
}

void release_memory(void* memory, std::size_t bytes) {
  if (memory != nullptr) invoke_syscall(SYS_munmap, memory, bytes);
}

}  // namespace kappa::recorder
