// Reading and writing regular files, through descriptors or streams.
#undef _FORTIFY_SOURCE
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <mutex>

#include "base/containers/direct_mapped_cache.h"
#include "recorder/preload/next_symbol.h"
#include "recorder/preload/posix/blocking_calls.h"
#include "recorder/preload/thread.h"

namespace kappa::recorder {
namespace {

constexpr std::uint32_t unknown_file = 0, not_a_file = 1;             // not valid refs of a file
constinit std::array<std::atomic<std::uint32_t>, 65536> file_refs{};  // by descriptor

bool is_tracked_descriptor(int descriptor) {
  return descriptor > STDERR_FILENO && static_cast<std::size_t>(descriptor) < file_refs.size();
}

[[gnu::noinline]] std::uint32_t define_file(int descriptor) {
  const ErrnoGuard errno_guard;
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return unknown_file;
  if (!S_ISREG(status.st_mode)) return not_a_file;
  // The buffer is shared, since the calling thread's stack may be small.
  static constinit SpinLock path_lock;
  static std::array<char, PATH_MAX> path;
  const std::scoped_lock lock{path_lock};
  const std::array<char, 24> number = DecimalString{static_cast<Word>(descriptor)}.digits;
  std::array<char, 40> link{"/proc/self/fd/"};
  std::string_view{number.data()}.copy(link.data() + 14, 24);
  const ssize_t length = readlink(link.data(), path.data(), path.size());
  const std::string_view name{path.data(), length > 0 ? static_cast<std::size_t>(length) : 0};
  if (name.starts_with("/proc/") || name.starts_with("/sys/")) return not_a_file;

  // A file that is opened repeatedly is defined only once.
  static constinit base::DirectMappedCache<std::atomic<std::uint32_t>, 10> recent_refs;
  const Word identity = std::hash<std::string_view>{}(name);
  std::atomic<std::uint32_t>& slot = recent_refs.get_slot_by_hash(identity);
  std::uint32_t ref = slot;
  if (ref == 0 || process.get_definition<FileDefinition>(ref).identity != identity) {
    slot = ref = process.add_definition(DefinitionKind::file, FileDefinition{identity, 0}, name);
  }
  return ref;
}

void invalidate_descriptor(int descriptor) {
  if (descriptor >= 0) note_closed_descriptor(descriptor);
  if (is_tracked_descriptor(descriptor) &&
      file_refs[descriptor].load(std::memory_order_relaxed) != unknown_file) {
    file_refs[descriptor] = unknown_file;
  }
}

[[maybe_unused]] void invalidate_descriptors(unsigned first, unsigned last) {
  note_closed_descriptor(last);
  for (unsigned descriptor = first; descriptor <= std::min<unsigned>(last, file_refs.size() - 1);
       ++descriptor) {
    invalidate_descriptor(static_cast<int>(descriptor));
  }
}

int get_stream_descriptor(FILE* stream) {
  const ErrnoGuard errno_guard;
  return stream != nullptr ? fileno_unlocked(stream) : -1;
}

struct IoRequest {
  Registers caller;
  Call call;
  std::uint32_t flags;
  int descriptor;
  Word bytes = 0;
  Word unit = 1;  // bytes per unit of the return value
  const FILE* stream = nullptr;
};

/// Returns whether the buffer of the request's stream serves it without a system call.
bool is_served_from_buffer(const IoRequest& request) {
  if (request.stream == nullptr) return false;
  return request.flags == io_read ? get_buffered_input(*request.stream) >= request.bytes
                                  : get_free_output(*request.stream) > request.bytes;
}

template <class Function, class... Arguments>
auto record_transfer(const IoRequest& request, Function* next, Arguments... arguments) {
  Thread* thread = claim_thread();
  if (thread == nullptr) return next(arguments...);
  std::uint32_t ref = not_a_file;
  if (is_tracked_descriptor(request.descriptor)) {
    ref = file_refs[request.descriptor].load(std::memory_order_relaxed);
    if (ref == unknown_file) file_refs[request.descriptor] = ref = define_file(request.descriptor);
  }
  if (ref <= not_a_file) {
    if (is_served_from_buffer(request)) {
      set_busy(false);
      return next(arguments...);
    }
    const BlockingVisit visit{*thread, request.caller};
    return next(arguments...);
  }
  Visit visit{*thread, request.caller, request.call};
  const auto result = next(arguments...);
  const Word transferred_bytes = result > 0 ? result * request.unit : 0;
  thread->log.write_event(RecordKind::io_begin, ref, request.flags,
                          request.bytes != 0 ? request.bytes : transferred_bytes);
  visit.log_return();
  thread->log.write_event(RecordKind::io_end, ref, 0, transferred_bytes);
  return result;
}

}  // namespace

#define KAPPA_TRANSFER(Result, name, call, flags, parameters, arguments, ...)                \
  KAPPA_LIBC_SYMBOL(name)                                                                    \
  KAPPA_ENTRY Result name parameters {                                                       \
    return record_transfer({KAPPA_CALLER, Call::call, flags, __VA_ARGS__}, KAPPA_LIBC(name), \
                           KAPPA_LIST arguments);                                            \
  }
#define KAPPA_LIST(...) __VA_ARGS__
// clang-format off
KAPPA_TRANSFER(ssize_t, read, read, io_read, (int file, void* data, size_t size), (file, data, size), file, size)
KAPPA_TRANSFER(ssize_t, write, write, io_write, (int file, const void* data, size_t size), (file, data, size), file, size)
KAPPA_TRANSFER(ssize_t, pread, pread, io_read, (int file, void* data, size_t size, off_t offset), (file, data, size, offset), file, size)
KAPPA_TRANSFER(ssize_t, pread64, pread, io_read, (int file, void* data, size_t size, off_t offset), (file, data, size, offset), file, size)
KAPPA_TRANSFER(ssize_t, pwrite, pwrite, io_write, (int file, const void* data, size_t size, off_t offset), (file, data, size, offset), file, size)
KAPPA_TRANSFER(ssize_t, pwrite64, pwrite, io_write, (int file, const void* data, size_t size, off_t offset), (file, data, size, offset), file, size)
KAPPA_TRANSFER(ssize_t, readv, readv, io_read, (int file, const iovec* parts, int count), (file, parts, count), file)
KAPPA_TRANSFER(ssize_t, writev, writev, io_write, (int file, const iovec* parts, int count), (file, parts, count), file)
KAPPA_TRANSFER(size_t, fread, fread, io_read, (void* data, size_t size, size_t count, FILE* stream), (data, size, count, stream), get_stream_descriptor(stream), size * count, size, stream)
KAPPA_TRANSFER(size_t, fwrite, fwrite, io_write, (const void* data, size_t size, size_t count, FILE* stream), (data, size, count, stream), get_stream_descriptor(stream), size * count, size, stream)
KAPPA_TRANSFER(int, fflush, fflush, io_flush, (FILE* stream), (stream), get_stream_descriptor(stream))
KAPPA_TRANSFER(int, fsync, fsync, io_flush, (int file), (file), file)
KAPPA_TRANSFER(int, fdatasync, fdatasync, io_flush, (int file), (file), file)
KAPPA_TRANSFER(ssize_t, preadv, preadv, io_read, (int file, const iovec* parts, int count, off_t offset), (file, parts, count, offset), file)
KAPPA_TRANSFER(ssize_t, preadv64, preadv, io_read, (int file, const iovec* parts, int count, off_t offset), (file, parts, count, offset), file)
KAPPA_TRANSFER(ssize_t, preadv2, preadv, io_read, (int file, const iovec* parts, int count, off_t offset, int options), (file, parts, count, offset, options), file)
KAPPA_TRANSFER(ssize_t, preadv64v2, preadv, io_read, (int file, const iovec* parts, int count, off_t offset, int options), (file, parts, count, offset, options), file)
KAPPA_TRANSFER(ssize_t, pwritev, pwritev, io_write, (int file, const iovec* parts, int count, off_t offset), (file, parts, count, offset), file)
KAPPA_TRANSFER(ssize_t, pwritev64, pwritev, io_write, (int file, const iovec* parts, int count, off_t offset), (file, parts, count, offset), file)
KAPPA_TRANSFER(ssize_t, pwritev2, pwritev, io_write, (int file, const iovec* parts, int count, off_t offset, int options), (file, parts, count, offset, options), file)
KAPPA_TRANSFER(ssize_t, pwritev64v2, pwritev, io_write, (int file, const iovec* parts, int count, off_t offset, int options), (file, parts, count, offset, options), file)
KAPPA_TRANSFER(size_t, fread_unlocked, fread, io_read, (void* data, size_t size, size_t count, FILE* stream), (data, size, count, stream), get_stream_descriptor(stream), size * count, size, stream)
KAPPA_TRANSFER(size_t, fwrite_unlocked, fwrite, io_write, (const void* data, size_t size, size_t count, FILE* stream), (data, size, count, stream), get_stream_descriptor(stream), size * count, size, stream)
KAPPA_TRANSFER(int, fflush_unlocked, fflush, io_flush, (FILE* stream), (stream), get_stream_descriptor(stream))
// The forms that _FORTIFY_SOURCE selects.
// NOLINTBEGIN(bugprone-reserved-identifier)
KAPPA_TRANSFER(ssize_t, __read_chk, read, io_read, (int file, void* data, size_t size, size_t capacity), (file, data, size, capacity), file, size)
KAPPA_TRANSFER(ssize_t, __pread_chk, pread, io_read, (int file, void* data, size_t size, off_t offset, size_t capacity), (file, data, size, offset, capacity), file, size)
KAPPA_TRANSFER(ssize_t, __pread64_chk, pread, io_read, (int file, void* data, size_t size, off_t offset, size_t capacity), (file, data, size, offset, capacity), file, size)
KAPPA_TRANSFER(size_t, __fread_chk, fread, io_read, (void* data, size_t capacity, size_t size, size_t count, FILE* stream), (data, capacity, size, count, stream), get_stream_descriptor(stream), size * count, size, stream)
KAPPA_TRANSFER(size_t, __fread_unlocked_chk, fread, io_read, (void* data, size_t capacity, size_t size, size_t count, FILE* stream), (data, capacity, size, count, stream), get_stream_descriptor(stream), size * count, size, stream)
// NOLINTEND(bugprone-reserved-identifier)
// clang-format on

KAPPA_LIBC_SYMBOL(fclose)
KAPPA_ENTRY int fclose(FILE* stream) {
  const int file = get_stream_descriptor(stream);
  const int result =
      record_transfer({KAPPA_CALLER, Call::fclose, io_flush, file}, KAPPA_LIBC(fclose), stream);
  invalidate_descriptor(file);
  return result;
}

/// Defines a function that closes or replaces a descriptor. Its cache entry is invalidated before
/// the call, since the number may be reused at once, and after, since another thread may use it
/// until then.
#define KAPPA_CLOSE(Result, name, parameters, arguments, descriptor)                         \
  KAPPA_LIBC_SYMBOL(name)                                                                    \
  KAPPA_ENTRY Result name parameters {                                                       \
    const int closed = descriptor;                                                           \
    invalidate_descriptor(closed);                                                           \
    const auto result = call_blocking(KAPPA_CALLER, KAPPA_LIBC(name), KAPPA_LIST arguments); \
    invalidate_descriptor(closed);                                                           \
    return result;                                                                           \
  }
// clang-format off
KAPPA_CLOSE(int, close, (int file), (file), file)
KAPPA_CLOSE(int, dup2, (int source, int target) noexcept, (source, target), target)
KAPPA_CLOSE(int, dup3, (int source, int target, int flags) noexcept, (source, target, flags), target)
KAPPA_CLOSE(int, pclose, (FILE* stream), (stream), get_stream_descriptor(stream))
KAPPA_CLOSE(FILE*, freopen, (const char* path, const char* mode, FILE* stream), (path, mode, stream), get_stream_descriptor(stream))
KAPPA_CLOSE(FILE*, freopen64, (const char* path, const char* mode, FILE* stream), (path, mode, stream), get_stream_descriptor(stream))
// clang-format on

#if __GLIBC_PREREQ(2, 34)
KAPPA_LIBC_SYMBOL(close_range)
KAPPA_ENTRY int close_range(unsigned first, unsigned last, int flags) noexcept {
  invalidate_descriptors(first, last);
  return KAPPA_LIBC(close_range)(first, last, flags);
}
KAPPA_LIBC_SYMBOL(closefrom)
KAPPA_ENTRY void closefrom(int first) noexcept {
  invalidate_descriptors(std::max(0, first), UINT_MAX);
  KAPPA_LIBC(closefrom)(first);
}
#endif

}  // namespace kappa::recorder
