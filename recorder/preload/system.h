// Clocks, files, memory and locks for the recorder. They use raw system calls where the recorder
// interposes the C library's function, and are async-signal-safe.
#pragma once

#include <sys/syscall.h>
#include <x86intrin.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <type_traits>

#include "recorder/format/state_format.h"

#define KAPPA_EXPORT __attribute__((visibility("default")))

namespace kappa::recorder {

/// Whether ticks come from the time-stamp counter, which is so if it is the kernel's clock source.
extern KAPPA_EXPORT bool ticks_are_cycles;
/// Sets `ticks_are_cycles`.
void select_clock();
KAPPA_EXPORT Word get_steady_ns();
/// Returns the time in ticks: cycles if `ticks_are_cycles`, and otherwise nanoseconds.
inline Word read_ticks() { return ticks_are_cycles ? __rdtsc() : get_steady_ns(); }
ClockReading read_clocks();

/// Returns the kernel's result, which is a negated error number on failure. Leaves errno unchanged.
template <class... Arguments>
long invoke_syscall(long number, Arguments... arguments) {
  const auto to_word = []<class Value>(Value value) {
    if constexpr (std::is_pointer_v<Value> || std::is_null_pointer_v<Value>) {
      return reinterpret_cast<Word>(value);
    } else {
      return static_cast<Word>(value);
    }
  };
  const std::array<Word, 6> words{to_word(arguments)...};
  register Word fourth asm("r10") = words[3];
  register Word fifth asm("r8") = words[4];
  register Word sixth asm("r9") = words[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

/// Blocks every signal of the calling thread, those that glibc reserves included, for its lifetime.
class SignalBlocker {
 public:
  SignalBlocker();
  SignalBlocker(const SignalBlocker&) = delete;
  ~SignalBlocker();

 private:
  Word previous_mask_ = 0;
};

/// Restores errno on destruction.
class ErrnoGuard {
 public:
  ErrnoGuard() = default;
  ErrnoGuard(const ErrnoGuard&) = delete;
  ~ErrnoGuard() { errno = saved_; }

 private:
  int saved_ = errno;
};

class KAPPA_EXPORT SpinLock {
 public:
  void lock();
  void unlock() { is_locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_locked_ = false;
};

/// A null-terminated concatenation of strings, truncated to a fixed capacity.
struct FixedString {
  FixedString() = default;
  FixedString(std::initializer_list<std::string_view> parts) { assign(parts); }
  /// Needs no temporary, so it suits a small stack. Only the first of `parts` may alias this text.
  void assign(std::initializer_list<std::string_view> parts);
  const char* c_str() const { return characters.data(); }
  operator std::string_view() const { return characters.data(); }

  std::array<char, 3400> characters{};
};

struct DecimalString {
  explicit DecimalString(Word number);
  operator std::string_view() const { return digits.data(); }

  std::array<char, 24> digits{};
};

/// Writes "kappa: " and `message` as one line to standard error.
void write_warning(std::string_view message);

/// An open file. Keep it only briefly, so that the program's descriptor numbers do not change.
class File {
 public:
  File(const char* path, int flags);
  File(const File&) = delete;
  ~File();

  explicit operator bool() const { return descriptor_ >= 0; }
  int get_descriptor() const { return descriptor_; }
  /// `write_at` and `allocate_blocks` fail with EFBIG rather than exceed RLIMIT_FSIZE, which would
  /// raise SIGXFSZ.
  bool write_at(const void* data, std::size_t size, std::size_t offset) const;
  bool allocate_blocks(std::size_t offset, std::size_t size) const;
  /// Returns the number of bytes read, or 0 on error.
  std::size_t read_at(void* data, std::size_t size, std::size_t offset = 0) const;

 private:
  int descriptor_;
};

/// Set once the program has a second thread that runs its own code.
extern std::atomic<bool> is_program_multithreaded;

bool run_file_operation(bool (*operation)(const void*), const void* argument);
/// Runs `operation`, which opens and closes files, without affecting the program's descriptor
/// numbers: on a temporary thread with its own descriptor table, if the program is multithreaded or
/// its table is full. `operation` returns false and sets errno on failure, and may be run twice.
/// Calls must not nest.
template <class Operation>
bool run_file_operation(const Operation& operation) {
  return run_file_operation(
      [](const void* erased) -> bool { return (*static_cast<const Operation*>(erased))(); },
      &operation);
}

struct ByteRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// A mapped file that takes address space in proportion to its size. When it outgrows its mapping
/// it is mapped again, and the earlier mappings stay valid as aliases. Its blocks are allocated
/// before they are touched, so a full disk raises no signal. Failures set errno.
class GrowingFile {
 public:
  /// Creates and maps `path` with `size` bytes. It can grow to `max_size`. `hole` stays
  /// unallocated, and must not be accessed before `allocate_blocks` has filled it.
  bool create_file(const char* path, std::size_t size, std::size_t max_size, ByteRange hole = {});
  /// Grows the file, whose name is `path`, to at least `size` bytes.
  bool reserve(const char* path, std::size_t size);
  static bool allocate_blocks(const char* path, ByteRange range);
  /// Returns the largest mapping. Thread-safe.
  std::byte* data() const { return data_.load(std::memory_order_acquire); }

 private:
  bool map_file(const File& file, std::size_t size);

  std::atomic<std::byte*> data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t mapped_size_ = 0;
  std::size_t max_size_ = 0;
};

/// Maps `bytes` of zeroed memory, committed on first access. Returns null on failure. Leaves errno
/// unchanged.
void* reserve_memory(std::size_t bytes);
void release_memory(void* memory, std::size_t bytes);

/// Fibonacci hashing. Use the high bits of the result.
constexpr Word hash_word(Word key) { return key * 0x9e37'79b9'7f4a'7c15; }

}  // namespace kappa::recorder
