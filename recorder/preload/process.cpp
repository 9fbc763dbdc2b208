#include "recorder/preload/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>

#include "recorder/format/call_ids.h"
#include "recorder/preload/monitor_client.h"
#include "recorder/preload/mpi-loader/mpi_binding.h"
#include "recorder/preload/next_symbol.h"
#include "recorder/preload/posix/launchers.h"
#include "recorder/preload/run_control.h"
#include "recorder/preload/thread.h"
#include "recorder/preload/unobserved_work.h"

namespace kappa::recorder {

constinit Process process;

namespace {

constexpr std::size_t max_definition_words = std::size_t{1} << 24;

bool read_settings(Settings& settings) {
  const char* path = std::getenv(settings_variable);
  return path != nullptr &&
         File{path, O_RDONLY}.read_at(&settings, sizeof settings) == sizeof settings &&
         settings.magic == format_magic;
}

template <std::size_t size>
void copy_text(std::array<char, size>& target, std::string_view text) {
  text.copy(target.data(), size - 1);
}

/// Moves the file `name` from the node-local scratch directory to the records directory.
void move_scratch_file(const FixedString& name) {
  const FixedString source_path{process.settings.scratch_directory.data(), "/", name};
  const FixedString temporary_path{process.settings.records_directory.data(), "/", name, ".draft"};
  const File source{source_path.c_str(), O_RDONLY};
  if (!source) return;
  {
    const File target{temporary_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC};
    static std::array<char, 1 << 20> block;
    for (std::size_t offset = 0, count = 1; count != 0; offset += count) {
      count = source.read_at(block.data(), block.size(), offset);
      if (!target || !target.write_at(block.data(), count, offset)) return;
    }
  }
  rename(temporary_path.c_str(),
         FixedString{process.settings.records_directory.data(), "/", name}.c_str());
  unlink(source_path.c_str());
}

__attribute__((constructor)) void initialize_library(int count, char** arguments) {
  const ErrnoGuard errno_guard;
  resolve_libc_symbols();
  process.is_loaded = true;
  if (is_launcher()) return forward_variables({arguments, static_cast<std::size_t>(count)});
  // Other processes start with their first parallel call, so the helpers of a script cost nothing.
  const bool is_parallel =
      std::ranges::any_of(std::array{"PMPI_Init", "GOMP_parallel"},
                          [](const char* symbol) { return dlsym(RTLD_NEXT, symbol) != nullptr; });
  dlerror();
  Settings settings;
  if (is_parallel || (read_settings(settings) && settings.parent_pid == getppid())) {
    if (start_and_claim_thread() != nullptr) set_busy(false);
  }
}

__attribute__((destructor)) void finalize_library() { process.finish_recording(); }

/// Runs before or after finalize_library(), depending on when the recording started. Destructors
/// that are still to run may crash or hang, so only finalize_library() marks the process as exited.
void store_exit_status(int status, void* /*unused*/) {
  if (process.state == nullptr) return;
  if (process.state->exited) return process.record_exit(status);
  process.state->exit_status = static_cast<std::uint8_t>(status);
}

}  // namespace

void disable_recording_in_child() {
  tls_state.thread = nullptr;
  tls_state.is_attached = true;
  process.state = nullptr;
}

void Process::start_recording() {
  const ErrnoGuard errno_guard;
  const std::scoped_lock lock{start_lock_};
  if (!is_start_attempted_ && initialize_process()) register_with_monitor();
  is_start_attempted_ = true;
  if (state == nullptr) {
    tls_state.is_attached = true;
    return;
  }
  const bool is_first_thread = state->thread_count == 0;
  Thread* thread = Thread::create_record(is_first_thread ? ThreadRole::main : ThreadRole::posix);
  attach_thread(thread);
  tls_state.is_attached = true;
  if (thread == nullptr) return;
  const Word time = read_ticks();
  thread->mark_running(time);
  thread->sync_pause_state(time);
  thread->log.write_event_at(time, RecordKind::tick);
  define_new_modules();
}

bool Process::initialize_process() {
  if (!read_settings(settings)) return false;
  select_clock();
  if (!create_state()) {
    write_warning(FixedString{"cannot write to ", path_stem, ", so this process is not recorded"});
    return false;
  }
  calibrate_clock();
  state->paused = is_run_paused(settings, state->last_clocks.real_ns);
  paused.bind_flag(state->paused);
  add_definition(DefinitionKind::call_ids, std::as_bytes(std::span{call_ids}));
  min_blocked_gap = to_ticks(250'000);
  has_counters = settings.counter_count != 0;
  max_poll_gap = to_ticks(20'000);
  min_sampled_gap = to_ticks(settings.sample_period_ns * 2);
  pthread_atfork(nullptr, nullptr, disable_recording_in_child);
  on_exit(store_exit_status, nullptr);
  return true;
}

bool Process::create_state() {
  NameBuffer host{};
  gethostname(host.data(), host.size() - 1);
  const bool uses_scratch = settings.scratch_directory[0] != '\0';
  if (uses_scratch) mkdir(settings.scratch_directory.data(), 0700);
  // A process that replaces its program keeps its id, so the time is part of the name.
  name.assign({DecimalString{settings.launch_rank}, ".", host.data(), "-",
               DecimalString{static_cast<Word>(getpid())}, "-", DecimalString{get_steady_ns()}});
  path_stem.assign(
      {(uses_scratch ? settings.scratch_directory : settings.records_directory).data(), "/", name});
  state_path_.assign({path_stem, ".process"});
  stop_marker_path_.assign({settings.records_directory.data(), "/full"});
  if (!file_.create_file(state_path_.c_str(), sizeof(ProcessState) + 32768,
                         sizeof(ProcessState) + max_definition_words * sizeof(Word))) {
    return false;
  }
  state = new (file_.data()) ProcessState{.host = host, .pid = getpid()};
  if (readlink("/proc/self/exe", state->program.data(), state->program.size() - 1) < 0) {
    copy_text(state->program, program_invocation_name);
  }
  if (const char* job = std::getenv("PMIX_NAMESPACE")) copy_text(state->job_name, job);
  state->counter_count = settings.counter_count;
  state->counters = settings.counters;
  return true;
}

void Process::calibrate_clock() {
  state->start_clocks = read_clocks();
  do {
    state->last_clocks = read_clocks();
  } while (state->last_clocks.steady_ns < state->start_clocks.steady_ns + 50'000);
  scaled_ticks_per_ns_ = (state->last_clocks.ticks - state->start_clocks.ticks) * rate_scale /
                         (state->last_clocks.steady_ns - state->start_clocks.steady_ns);
}

void Process::finish_recording() {
  if (state == nullptr) return check_child_cpu_time();
  const ErrnoGuard errno_guard;
  // This ends an abandoned call, and logs the time blocked since the last event.
  if (Thread* thread = claim_thread()) thread->sync_pause_state(read_ticks());
  set_busy(true);
  report_bypassed_mpi();
  report_unobserved_threads();
  define_new_modules();
  state->last_clocks = read_clocks();
  state->exited = true;
  if (settings.scratch_directory[0] != '\0') move_scratch_files();
}

void Process::record_exit(int status) {
  if (state == nullptr || state->pid != getpid()) return;  // a child of vfork() shares `state`
  state->exit_status = static_cast<std::uint8_t>(status);
  if (!state->exited) {
    state->last_clocks = read_clocks();
    state->exited = true;
  } else if (settings.scratch_directory[0] != '\0' && state->exit_status != 0) {
    static FixedString path;  // of the copy that finish() has handed over
    path.assign({settings.records_directory.data(), "/", name, ".process"});
    if (const File copy{path.c_str(), O_WRONLY})
      copy.write_at(&state->exit_status, 1, offsetof(ProcessState, exit_status));
  }
}

// Not inlined, since its paths take stack that a thread which calls exit() may lack.
[[gnu::noinline]] void Process::move_scratch_files() const {
  for (std::uint32_t index = 0; index < state->thread_count; ++index) {
    move_scratch_file({name, ".", DecimalString{index}, ".thread"});
    move_scratch_file({name, ".", DecimalString{index}, ".events"});
  }
  move_scratch_file({name, ".process"});
  rmdir(settings.scratch_directory.data());
}

void Process::mark_unrecorded_child() {
  if (state == nullptr && file_.data() != nullptr) {
    bool& flag = reinterpret_cast<ProcessState*>(file_.data())->has_unrecorded_child;
    if (!flag) flag = true;
  }
}

void Process::check_child_cpu_time() {
  if (state == nullptr && file_.data() != nullptr &&
      is_cpu_time_significant(CLOCK_PROCESS_CPUTIME_ID,
                              *reinterpret_cast<const ProcessState*>(file_.data()))) {
    mark_unrecorded_child();
  }
}

void Process::stop_recording(StopReason reason) {
  if (state == nullptr || state->stop_reason != StopReason::none) return;
  state->stop_reason = reason;
  state->paused = true;
  const ErrnoGuard errno_guard;
  run_file_operation(
      [this] { return static_cast<bool>(File{stop_marker_path_.c_str(), O_WRONLY | O_CREAT}); });
}

void Process::stop_on_error(int error_number) {
  const bool is_full = error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG;
  stop_recording(is_full ? StopReason::disk_full : StopReason::write_error);
}

bool Process::reserve_disk_space(std::size_t bytes) {
  if (state == nullptr) return false;
  // The archive takes up to twice the space of the records. Every rank is assumed to write as much.
  const Word required_bytes = 2 * (stored_bytes_ += bytes) * std::max(1U, state->world_size);
  struct statvfs disk{};
  if (settings.max_bytes != 0 && required_bytes > settings.max_bytes) {
    stop_recording(StopReason::max_size);
  } else if (statvfs(settings.records_directory.data(), &disk) == 0 && disk.f_blocks != 0 &&
             disk.f_bavail * disk.f_frsize < required_bytes + (Word{4} << 20)) {
    stop_recording(StopReason::disk_full);
  }
  return state->stop_reason == StopReason::none;
}

std::uint32_t Process::add_definition(DefinitionKind kind, std::span<const std::byte> header,
                                      std::span<const std::byte> payload) {
  if (state == nullptr) return 0;
  const ErrnoGuard errno_guard;
  const std::scoped_lock lock{definitions_lock_};
  const std::size_t bytes = header.size() + payload.size();
  const Word ref = state->definition_words;
  const Word end = ref + 1 + (bytes + 7) / 8;
  if (!file_.reserve(state_path_.c_str(), sizeof(ProcessState) + end * sizeof(Word))) {
    stop_on_error(errno);
    return 0;
  }
  get_definition_words()[ref] =
      pack_halves(static_cast<std::uint32_t>(kind), static_cast<std::uint32_t>(bytes));
  std::ranges::copy(payload, std::ranges::copy(header, &get_definition<std::byte>(ref)).out);
  std::atomic_ref{state->definition_words}.store(end, std::memory_order_release);
  return static_cast<std::uint32_t>(ref);
}

}  // namespace kappa::recorder
