#include "recorder/monitor/monitored_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ranges>

#include "recorder/preload/system.h"

namespace kappa::recorder {
namespace {

/// Returns whether /proc uses the process ids of this PID namespace.
bool is_proc_usable() {
  std::array<char, 24> target{};
  return readlink("/proc/self", target.data(), target.size() - 1) > 0 &&
         std::to_string(getpid()) == target.data();
}

/// Returns the fields of /proc/PID/stat that follow the command name, or none on failure.
std::vector<std::string> read_stat_fields(int pid) {
  static const bool is_usable = is_proc_usable();
  std::array<char, 2048> text{};
  if (is_usable) {
    File{FixedString{"/proc/", DecimalString{static_cast<Word>(pid)}, "/stat"}.c_str(), O_RDONLY}
        .read_at(text.data(), text.size() - 1);
  }
  const char* name_end = std::strrchr(text.data(), ')');
  if (name_end == nullptr) return {};
  return std::views::split(std::string_view{name_end + 2}, ' ') |
         std::ranges::to<std::vector<std::string>>();
}

void append_bytes(std::vector<char>& bytes, const void* data, std::size_t size) {
  bytes.insert(bytes.end(), static_cast<const char*>(data), static_cast<const char*>(data) + size);
}

/// Copies a ThreadPosition that its thread may be changing. Its `version` is a sequence lock.
ThreadPosition copy_position(const ThreadPosition& shared_state) {
  const auto load_version = [&shared_state] {
    return __atomic_load_n(&shared_state.version, __ATOMIC_ACQUIRE);
  };
  ThreadPosition copy;
  for (int attempt = 0; attempt < 2000; ++attempt) {
    const std::uint32_t version = load_version();
    std::memcpy(static_cast<void*>(&copy), &shared_state, offsetof(ThreadPosition, wait_targets));
    std::copy_n(shared_state.wait_targets.begin(),
                std::min<std::size_t>(copy.wait_target_count, max_wait_targets),
                copy.wait_targets.begin());
    std::copy_n(shared_state.scopes.begin(), std::min<std::size_t>(copy.depth, max_scopes),
                copy.scopes.begin());
    std::atomic_thread_fence(std::memory_order_acquire);
    if (version % 2 == 0 && load_version() == version) return copy;
    // This process may have preempted the thread in the middle of an update.
    if (attempt % 20 == 19) usleep(200);
  }
  // Without a consistent copy, the node still identifies the call path.
  return {.node = copy.node, .last_event_ticks = read_ticks()};
}

}  // namespace

std::shared_ptr<void> map_file_prefix(const std::string& path, std::size_t size) {
  const File file{path.c_str(), O_RDWR};
  char last_byte = 0;
  if (!file || file.read_at(&last_byte, 1, size - 1) != 1) return nullptr;
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get_descriptor(), 0);
  if (address == MAP_FAILED) return nullptr;
  return {address, [size](void* mapped) { munmap(mapped, size); }};
}

MonitoredProcess::MonitoredProcess(const Settings& settings, const std::string& name)
    : path_stem_{(settings.scratch_directory[0] != '\0' ? settings.scratch_directory
                                                        : settings.records_directory)
                     .data() +
                 ("/" + name)},
      snapshot_path_{settings.records_directory.data() + ("/" + name + ".snapshot")},
      mapping_{map_file_prefix(path_stem_ + ".process", sizeof(ProcessState))} {}

MonitoredProcess::Status MonitoredProcess::poll_status() {
  if (!mapping_ || get_state().magic != format_magic || get_state().exited ||
      (kill(get_state().pid, 0) != 0 && errno == ESRCH)) {
    return Status::ended;
  }
  constexpr std::size_t state_index = 0, thread_count_index = 17, stack_start_index = 25;
  const std::vector<std::string> fields = read_stat_fields(get_state().pid);
  if (fields.size() <= stack_start_index) return Status::running;
  // The main thread of a live process is a zombie after pthread_exit().
  if (fields[state_index] == "Z" && fields[thread_count_index] == "1") return Status::ended;
  if (const std::string& stack_start = fields[stack_start_index]; stack_start != "0") {
    if (stack_start_.empty()) stack_start_ = stack_start;
    if (stack_start != stack_start_) return Status::ended;
  }
  return fields[state_index] == "T" ? Status::stopped : Status::running;
}

void MonitoredProcess::update_state(const ClockReading& clocks, bool is_paused) {
  ProcessState& state = get_state();
  state.heartbeat = clocks;
  is_paused = is_paused || state.stop_reason != StopReason::none;
  if (state.paused != is_paused) std::atomic_ref{state.paused} = is_paused;
}

bool MonitoredProcess::append_thread(std::uint32_t thread_index, std::vector<char>& bytes) {
  const std::string path = path_stem_ + "." + std::to_string(thread_index) + ".thread";
  std::shared_ptr<void> mapping = map_file_prefix(path, sizeof(ThreadState));
  if (!mapping) return false;
  const auto& shared_state = *static_cast<const ThreadState*>(mapping.get());
  ThreadState state = shared_state;
  state.position = copy_position(shared_state.position);
  state.node_count = __atomic_load_n(&shared_state.node_count, __ATOMIC_ACQUIRE);
  mapping = map_file_prefix(path, nodes_offset + state.node_count * sizeof(Node));
  if (!mapping) return false;
  append_bytes(bytes, &state, sizeof state);
  const auto* nodes =
      reinterpret_cast<const Node*>(static_cast<const char*>(mapping.get()) + nodes_offset);
  for (Node node : std::span{nodes, state.node_count}) {
    if (node.ticks < 0) {
      node.ticks = std::max<std::int64_t>(0, node.ticks + static_cast<std::int64_t>(read_ticks()));
    }
    append_bytes(bytes, &node, sizeof node);
  }
  return true;
}

// A snapshot is the process's state and definitions, then each thread's state and nodes.
void MonitoredProcess::answer_request(Word request, std::vector<char>& bytes) {
  if (request == answered_request_) return;
  bytes.clear();
  const std::uint32_t thread_count = __atomic_load_n(&get_state().thread_count, __ATOMIC_ACQUIRE);
  for (std::uint32_t index = 0; index < thread_count; ++index) {
    if (!append_thread(index, bytes)) return;
  }
  // The definitions are copied last, so that they include all that the nodes refer to.
  ProcessState state = get_state();
  state.request = request;
  state.thread_count = thread_count;
  state.paused = state.paused || state.is_paused_by_program;
  state.last_clocks = read_clocks();
  const std::size_t definitions_size = state.definition_words * sizeof(Word);
  bytes.insert(bytes.begin(), sizeof state + definitions_size, '\0');
  std::memcpy(bytes.data(), &state, sizeof state);
  if (File{(path_stem_ + ".process").c_str(), O_RDONLY}.read_at(
          bytes.data() + sizeof state, definitions_size, sizeof state) != definitions_size) {
    return;
  }
  const Word checksum = compute_checksum({bytes.data(), bytes.size()});
  append_bytes(bytes, &checksum, sizeof checksum);

  // A snapshot is never shorter than the one before it.
  const File snapshot{snapshot_path_.c_str(), O_WRONLY | O_CREAT};
  if (snapshot && snapshot.write_at(bytes.data(), bytes.size(), 0)) answered_request_ = request;
}

}  // namespace kappa::recorder
