#include "recorder/recording.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/input_error.h"
#include "recorder/archive/binary_locator.h"
#include "recorder/archive/records.h"
#include "recorder/child_process.h"
#include "recorder/counter_names.h"
#include "recorder/directory_claim.h"
#include "recorder/launched_job.h"
#include "recorder/local_monitor.h"

namespace kappa::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr const char* preloaded_name = "libkappa-record.so";

using Launch = LaunchedJob;

Launch find_launch(const std::string& program) {
  const std::string name = fs::path{program}.filename();
  if (name.starts_with("mpirun") || name.starts_with("mpiexec") || name == "srun") return {};
  return find_launched_job();
}

Word to_nanoseconds(double seconds) { return static_cast<Word>(std::min(seconds, 1e9) * 1e9); }

Settings make_settings(const RecordOptions& options, Launch launch) {
  Settings settings{
      .launch_rank = launch.rank,
      .parent_pid = getpid(),
      .max_bytes = options.max_bytes,
      .sample_period_ns = to_nanoseconds(options.sample_period_s),
      .start_real_ns = get_real_ns(),
      .window_begin_ns = options.paused ? ~Word{0} : to_nanoseconds(options.window_begin_s)};
  if (options.window_end_s) settings.window_end_ns = to_nanoseconds(*options.window_end_s);
  const std::vector<std::string> unsupported_names = choose_counters(options.counters, settings);
  if (!unsupported_names.empty() && launch.rank == 0) {
    print_message(fmt::format("this machine does not offer {}, so the run is recorded without {}",
                              fmt::join(unsupported_names, ", "),
                              unsupported_names.size() == 1 ? "it" : "them"));
  }
  if (options.scratch_directory) {
    if (access(options.scratch_directory->c_str(), W_OK | X_OK) != 0) {
      throw base::InputError{fmt::format("cannot keep records in {}: {}",
                                         options.scratch_directory->string(),
                                         std::strerror(errno))};
    }
    set_path(
        settings.scratch_directory,
        *options.scratch_directory / fmt::format("kappa-{}-{}", getpid(), settings.start_real_ns));
  }
  return settings;
}

std::string prepend_to_variable(const char* variable, const std::string& first, char separator) {
  const char* rest = std::getenv(variable);
  return rest != nullptr && *rest != '\0' ? first + separator + rest : first;
}

/// Returns a path to `libraries` that the loader's lists can hold: they have no escape for a colon.
fs::path get_loadable_directory(const fs::path& libraries, const TraceDirectory& directory,
                                Launch launch) {
  if (libraries.native().find_first_of(":;") == std::string::npos) return libraries;
  fs::path link = fs::absolute(directory.get_launch_file(launch.rank, "libraries"));
  if (link.native().find_first_of(":;") != std::string::npos) {
    throw base::InputError{fmt::format(
        "the recorder cannot be loaded from {}, because LD_PRELOAD cannot hold a colon or a "
        "semicolon. Record to a directory whose path has none, or move Kappa.",
        libraries.string())};
  }
  fs::create_directory_symlink(libraries, link);
  return link;
}

std::map<std::string, std::string> make_environment(const fs::path& libraries,
                                                    const TraceDirectory& directory,
                                                    Launch launch) {
  std::map<std::string, std::string> variables;
  variables[settings_variable] = fs::absolute(directory.get_launch_file(launch.rank, "settings"));
  std::string library = libraries / preloaded_name;
  if (library.contains(' ')) {  // which would split the list
    variables["LD_LIBRARY_PATH"] = prepend_to_variable("LD_LIBRARY_PATH", libraries, ':');
    library = preloaded_name;
  }
  variables["LD_PRELOAD"] = prepend_to_variable("LD_PRELOAD", library, ':');
  variables["ASAN_OPTIONS"] = prepend_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0", ':');
  return variables;
}

/// Ranks may outlive a launcher that was interrupted.
void wait_for_processes(const fs::path& records) {
  NameBuffer host{};
  gethostname(host.data(), host.size() - 1);
  const auto deadline = std::chrono::steady_clock::now() + 3s;
  for (const fs::path& file : list_files(records, ".process")) {
    for (auto state = read_process_state(file);
         state && !state->exited && state->host == host &&
         state->last_clocks.real_ns + 1'000'000'000 > get_real_ns() && kill(state->pid, 0) == 0 &&
         std::chrono::steady_clock::now() < deadline;
         state = read_process_state(file)) {
      std::this_thread::sleep_for(20ms);
    }
  }
}

/// Moves the files that remain in the scratch directory, of processes that did not exit normally.
void collect_scratch_files(const Settings& settings) {
  const fs::path scratch = settings.scratch_directory.data();
  if (scratch.empty()) return;
  wait_for_processes(scratch);
  for (const fs::path& file : list_files(scratch, "")) {
    fs::copy_file(file, settings.records_directory.data() / file.filename(),
                  fs::copy_options::overwrite_existing);
  }
  fs::remove_all(scratch);
}

/// Whether no other task has joined the recording. A script may run kappa in one task of a step.
bool is_only_recorder(const TraceDirectory& directory) {
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  while (list_files(directory.get_records_path(), ".settings").size() == 1) {
    if (std::chrono::steady_clock::now() > deadline) return true;
    std::this_thread::sleep_for(20ms);
  }
  return false;
}

/// Waits up to a second for the other ranks' commands or, if `waits_until_exit`, until they have
/// ended. Returns false if some are still running.
bool wait_for_other_ranks(const TraceDirectory& directory, Launch launch, bool waits_until_exit) {
  auto deadline = std::chrono::steady_clock::now() + (waits_until_exit ? 10s : 1s);
  for (unsigned rank = 1; rank < launch.size; ++rank) {
    while (!fs::exists(directory.get_launch_file(rank, "done"))) {
      if (std::chrono::steady_clock::now() > deadline) {
        if (!waits_until_exit || !directory.is_running()) return waits_until_exit;
        deadline = std::chrono::steady_clock::now() + 2s;
      }
      std::this_thread::sleep_for(20ms);
    }
  }
  return true;
}

}  // namespace

RecordResult record_program(const RecordOptions& options) {
  if (!fs::exists(options.library_directory / preloaded_name)) {
    throw base::InputError{fmt::format("this Kappa has no recorder: {} is missing",
                                       (options.library_directory / preloaded_name).string())};
  }
  Launch launch = find_launch(options.command.front());
  Settings settings = make_settings(options, launch);
  DirectoryClaim claim{{options.directory, options.replace, launch.size}, settings};
  const TraceDirectory& directory = claim.get_directory();
  const auto abandon_recording = [&] {
    claim.abandon_claim();
    if (launch.rank == 0 &&
        (fs::exists(directory.get_anchor_path()) || fs::exists(directory.get_records_path()))) {
      print_message(
          fmt::format("{} still holds the trace of an earlier run", directory.get_path().string()));
    }
  };

  TraceDirectory::Ending command_exit;
  std::optional<LocalMonitor> monitor;
  try {
    BinaryLocator::store_named_copies(directory.get_records_path(), options.binary_copies);
    const fs::path libraries = get_loadable_directory(options.library_directory, directory, launch);
    monitor.emplace(options.library_directory, directory.get_launch_file(launch.rank, "settings"),
                    launch.rank);
    command_exit = run_child(options.command, make_environment(libraries, directory, launch),
                             options.output_to_stderr);
  } catch (const base::InputError&) {
    abandon_recording();
    throw;
  } catch (const std::system_error& error) {
    print_message(
        fmt::format("cannot run {}: {}", options.command.front(), error.code().message()));
    abandon_recording();
    return {error.code() == std::errc::no_such_file_or_directory ? 127 : 126};
  }

  // The program has used this process's rank in the job, so a later analysis here must not join it.
  for (const char* name : launch_size_variables) unsetenv(name);

  RecordResult result{*command_exit.status};
  try {
    collect_scratch_files(settings);
    write_file_atomically(directory.get_launch_file(launch.rank, "done"),
                          fmt::format("{} {}", result.status, command_exit.signal));
    if (!launch.is_direct && is_only_recorder(directory)) launch = {};
    if (launch.rank != 0) return result;
    if (launch.size > 1) claim.mark_stopped();
    // After a failure, the launcher ends the other ranks only once this one has exited.
    if (!wait_for_other_ranks(directory, launch, result.status == 0)) {
      print_message(
          fmt::format("`kappa analyze {}` reads what was recorded", directory.get_path().string()));
      return result;
    }
    wait_for_processes(directory.get_records_path());
    if (directory.convert_records(command_exit)) {
      result.trace = directory.get_anchor_path();
      return result;
    }
    print_message(
        "nothing was recorded. The command must run a dynamically linked program that uses MPI, "
        "OpenMP or threads.");
    abandon_recording();
  } catch (const std::runtime_error& error) {
    print_message(error.what());
  }
  if (result.status == 0) result.status = 2;
  return result;
}

void finish_recording(const fs::path& trace) {
  const TraceDirectory directory = TraceDirectory::from_trace_path(trace);
  std::error_code ignored;
  if (!fs::is_directory(directory.get_records_path(), ignored)) return;
  if (fs::exists(directory.get_anchor_path(), ignored) &&
      !fs::exists(directory.get_replace_marker(), ignored))
    return;
  // Ranks outlive a launcher that was killed by a second or two.
  for (int attempt = 0; directory.is_running(); ++attempt) {
    if (attempt < 10 && !directory.has_recorder()) continue;
    throw base::InputError{
        fmt::format("the run in {0} is still being recorded. `kappa watch {0}` shows it.",
                    directory.get_path().string())};
  }
  if (directory.convert_records({})) return;
  const std::string message = fmt::format("the run in {} ended before anything was recorded",
                                          directory.get_path().string());
  if (!fs::exists(directory.get_anchor_path(), ignored) &&
      !fs::exists(directory.get_records_path(), ignored))
    throw base::InputError{message};
  print_message(message + ", so this is the trace of the run before it");
  if (!fs::exists(directory.get_anchor_path(), ignored)) directory.convert_records({});
}

}  // namespace kappa::recorder
