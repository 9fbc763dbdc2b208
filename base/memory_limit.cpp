#include "base/memory_limit.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <map>
#include <mutex>
#include <thread>

#include "base/input_error.h"

namespace kappa::base {

namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t unlimited = std::numeric_limits<std::int64_t>::max();
/// The limit, less a margin for what the process may touch between two checks of its resident size.
std::atomic<std::uint64_t> usable_bytes{unlimited};
std::atomic<std::int64_t> table_bytes{0};

/// Returns the number after `key` in `file`, or its first number if `key` is empty, or `fallback`.
std::uint64_t read_number(const fs::path& file, std::string_view key, std::uint64_t fallback) {
  std::ifstream stream{file};
  for (std::string word; !key.empty() && stream >> word && word != key;) continue;
  std::uint64_t number = 0;
  return stream >> number ? number : fallback;
}

std::uint64_t get_cgroup_free_bytes(const fs::path& directory, const char* limit_file,
                                    const char* usage_key) {
  const std::uint64_t limit_bytes = read_number(directory / limit_file, "", unlimited);
  return limit_bytes - std::min(limit_bytes, read_number(directory / "memory.stat", usage_key, 0));
}

/// Slurm may enforce a step's share of the node by polling, with no control group to show it.
std::uint64_t get_slurm_memory_limit() {
  const auto get_number = [](const char* name) -> std::uint64_t {
    const char* text = std::getenv(name);
    return text != nullptr ? std::strtoull(text, nullptr, 10) : 0;
  };
  if (std::getenv("SLURMD_NODENAME") == nullptr) return unlimited;  // not on a node of the job
  std::uint64_t mebibytes = get_number("SLURM_MEM_PER_NODE");
  if (mebibytes == 0)
    mebibytes = get_number("SLURM_MEM_PER_CPU") * get_number("SLURM_CPUS_ON_NODE");
  return mebibytes != 0 && mebibytes < unlimited >> 20 ? mebibytes << 20 : unlimited;
}

class SpillFile {
 public:
  SpillFile() {
    // /tmp is often a tmpfs, so spilling there would free no memory.
    const char* tmpdir = std::getenv("TMPDIR");
    directory_ = tmpdir != nullptr && *tmpdir != '\0' ? tmpdir : "/var/tmp";
    std::string name = directory_ + "/kappa-XXXXXX";
    file_ = open(directory_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file_ < 0) {
      file_ = mkostemp(name.data(), O_CLOEXEC);
      if (file_ >= 0) unlink(name.c_str());
    }
    if (file_ < 0) throw_spill_error(errno);
    std::thread{[this] { enforce_limit(); }}.detach();
  }

  void* map_extent(std::size_t bytes) {
    const off_t offset = end_.fetch_add(static_cast<off_t>(bytes));
    // Allocating the blocks now makes a full disk an error here, not a SIGBUS at a later write.
    if (const int error = posix_fallocate(file_, offset, bytes); error != 0)
      throw_spill_error(error);
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_, offset);
    if (data == MAP_FAILED) throw_spill_error(errno);
    const std::lock_guard lock{mutex_};
    extents_[data] = {offset, bytes};
    return data;
  }

  void unmap_extent(void* data) {
    std::unique_lock lock{mutex_};
    const Extent extent = extents_.extract(data).mapped();
    lock.unlock();
    munmap(data, extent.bytes);
    fallocate(file_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, extent.offset, extent.bytes);
  }

 private:
  struct Extent {
    off_t offset;
    std::size_t bytes;
  };

  // Pages of a mapped file count as resident until they are dropped with MADV_DONTNEED.
  void enforce_limit() {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds{1})) {
      if (read_number("/proc/self/status", "VmRSS:", 0) * 1024 < usable_bytes) continue;
      const std::lock_guard lock{mutex_};
      for (const auto& [data, extent] : extents_) madvise(data, extent.bytes, MADV_DONTNEED);
    }
  }

  [[noreturn]] void throw_spill_error(int error) const {
    throw InputError{fmt::format(
        "the trace does not fit in memory, and spilling to {} failed: {}. Set TMPDIR to a "
        "directory with more free space, or raise --memory-limit.",
        directory_, std::strerror(error))};
  }

  std::string directory_;
  int file_ = -1;
  std::atomic<off_t> end_ = 0;
  std::mutex mutex_;  // held briefly, since it blocks `enforce_limit`
  std::map<void*, Extent> extents_;
};

SpillFile& get_spill_file() {
  static auto* file = new SpillFile;  // its thread runs until the process ends
  return *file;
}

}  // namespace

std::uint64_t get_free_memory() {
  std::uint64_t bytes = read_number("/proc/meminfo", "MemAvailable:", unlimited / 1024) * 1024;
  bytes = std::min(bytes, get_slurm_memory_limit());
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    const bool is_cgroup_v2 = line.starts_with("0::");
    if (!is_cgroup_v2 && line.find(":memory:") == std::string::npos) continue;
    fs::path directory = is_cgroup_v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (const fs::path& part : fs::path{line.substr(line.find('/'))}) {
      directory /= part.relative_path();
      bytes = std::min(bytes, is_cgroup_v2 ? get_cgroup_free_bytes(directory, "memory.max", "anon")
                                           : get_cgroup_free_bytes(
                                                 directory, "memory.limit_in_bytes", "total_rss"));
    }
  }
  return bytes;
}

void set_memory_limit(std::uint64_t bytes) {
  usable_bytes = bytes - std::max(bytes / 4, std::min<std::uint64_t>(bytes / 5 * 3, 128 << 20));
}
void count_table_memory(std::int64_t bytes) {
  table_bytes.fetch_add(bytes, std::memory_order_relaxed);
}
bool can_allocate_table_memory(std::size_t bytes) {
  return table_bytes + bytes <= usable_bytes / 3 * 2;
}

void* map_spill_memory(std::size_t bytes) { return get_spill_file().map_extent(bytes); }
void unmap_spill_memory(void* data) { get_spill_file().unmap_extent(data); }

}  // namespace kappa::base
