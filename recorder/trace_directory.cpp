#include "recorder/trace_directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <ranges>
#include <set>
#include <sstream>
#include <thread>

#include "base/input_error.h"
#include "base/text/plain_text.h"
#include "recorder/archive/archive.h"
#include "recorder/archive_files.h"
#include "recorder/live/wait_graph.h"

namespace kappa::recorder {
namespace {

namespace fs = std::filesystem;

/// Marks the archive of a job other than the main one. A trace that the user recorded to a
/// directory named job-N lacks this property.
constexpr const char* secondary_job_property = "KAPPA::SECONDARY_JOB";

/// Whether `directory` holds the archive of a secondary job, and no records of another run.
bool has_secondary_job(const fs::path& directory) {
  const TraceDirectory trace{directory};
  if (!directory.filename().string().starts_with("job-") || fs::is_symlink(directory) ||
      !is_otf2_file(trace.get_anchor_path()) || fs::exists(trace.get_records_path())) {
    return false;
  }
  // An anchor file stores property names as plain text.
  std::ostringstream anchor;
  anchor << std::ifstream{trace.get_anchor_path(), std::ios::binary}.rdbuf();
  return anchor.view().contains(secondary_job_property);
}

/// Returns the first `count` names job-N that are unused in `directory` or are in `replaceable`.
std::vector<std::string> choose_job_names(const fs::path& directory, std::size_t count,
                                          const std::set<fs::path>& replaceable) {
  std::vector<std::string> names;
  for (std::size_t number = 2; names.size() < count; ++number) {
    std::string name = fmt::format("job-{}", number);
    if (replaceable.contains(directory / name) || !fs::exists(fs::symlink_status(directory / name)))
      names.push_back(std::move(name));
  }
  return names;
}

/// Deletes the archive in `directory`, and the directory too unless it holds other files.
void remove_job_directory(const fs::path& directory) {
  try {
    remove_archive(directory);
  } catch (const fs::filesystem_error& error) {
    print_message(fmt::format("cannot delete the old trace in {}: {}", directory.string(),
                              error.code().message()));
  }
  rmdir((directory / "traces").c_str());
  rmdir(directory.c_str());
}

/// Writes the archive of `job` to `subdirectory` of `trace`, which is empty for the main job.
void write_job(const Job& job, Symbolizer& symbolizer, const CoverageGaps& gaps,
               const TraceDirectory& trace, const std::string& subdirectory) {
  const bool is_main = subdirectory.empty();
  const fs::path target = is_main ? trace.get_path() : trace.get_path() / subdirectory;
  const fs::path temporary_path = trace.get_records_path() / "draft";
  const std::string stuck_description =
      gaps.interrupted.empty() ? "" : format_stuck_ranks(build_wait_graph(job, symbolizer));
  fs::remove_all(temporary_path);
  try {
    write_archive(job, symbolizer, temporary_path,
                  {{"KAPPA::INTERRUPTED", gaps.interrupted},
                   {"KAPPA::STUCK", stuck_description},
                   {"KAPPA::NOT_OBSERVED", gaps.not_observed},
                   {secondary_job_property, is_main ? "" : "true"}});
    fs::create_directories(target);
    install_archive(temporary_path, target);
  } catch (const std::runtime_error& error) {
    fs::remove_all(temporary_path);
    throw base::InputError{fmt::format(
        "{}. The records are kept: `kappa analyze` on the directory tries again.", error.what())};
  }
}

/// Writes an archive for each job, the main one last. If the records replace an older trace, so do
/// these archives, and the older trace's remaining jobs are deleted.
void write_jobs(const JobSet& job_set, CommandExit command_exit, const TraceDirectory& trace) {
  std::set<fs::path> old_directories;
  if (fs::exists(trace.get_replace_marker()))
    old_directories.insert_range(list_files(trace.get_path(), "") |
                                 std::views::filter(has_secondary_job));
  const std::vector<std::string> names =
      choose_job_names(trace.get_path(), job_set.jobs.size() - 1, old_directories);
  Symbolizer symbolizer;
  for (const auto& [job, name] : std::views::zip(job_set.jobs | std::views::drop(1), names)) {
    write_job(job, symbolizer,
              {describe_incomplete_run(job, command_exit), describe_unobserved_activity(job)},
              trace, name);
    old_directories.erase(trace.get_path() / name);
  }
  const CoverageGaps gaps = describe_command_gaps(job_set, command_exit, names);
  write_job(job_set.jobs.front(), symbolizer, gaps, trace, "");
  std::ranges::for_each(old_directories, remove_job_directory);
  if (!names.empty()) {
    print_message(fmt::format("the command's other jobs have their own traces in {}: {}",
                              trace.get_path().string(), join_truncated(names, ", ")));
  }
  if (!gaps.interrupted.empty())
    print_message(fmt::format("the trace is incomplete: {}", gaps.interrupted));
}

[[noreturn]] void throw_write_error(const fs::path& file, int error) {
  throw base::InputError{fmt::format("cannot write {}: {}", file.string(), std::strerror(error))};
}

/// Writes from the beginning of a file that only its owner may write to. Throws InputError.
void overwrite_file(const fs::path& file, std::string_view bytes) {
  const int descriptor = open(file.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
  bool is_written =
      descriptor >= 0 && write(descriptor, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (descriptor >= 0) is_written = close(descriptor) == 0 && is_written;
  if (!is_written) throw_write_error(file, errno);
}

Word get_last_activity_ns(const fs::path& records) {
  Word latest_ns = 0;
  for (const char* extension : {".process", ".snapshot"}) {
    for (const fs::path& file : list_files(records, extension)) {
      const auto state = read_process_state(file);
      if (state && !state->exited) latest_ns = std::max(latest_ns, state->last_clocks.real_ns);
    }
  }
  return latest_ns;
}

}  // namespace

TraceDirectory::TraceDirectory(fs::path path)
    : path_{std::move(path)}, records_{path_ / records_directory_name} {}

fs::path TraceDirectory::get_launch_file(unsigned rank, std::string_view extension) const {
  return get_records_path() / fmt::format("{}.{}", rank, extension);
}

bool TraceDirectory::has_archive() const {
  return std::ranges::any_of(std::array{"traces.otf2", "traces.def", "traces"}, [this](auto name) {
    return fs::exists(fs::symlink_status(path_ / name));
  });
}

fs::path TraceDirectory::get_previous_records() const { return fs::path{records_} += ".previous"; }

void TraceDirectory::back_up_records() const {
  if (!list_files(records_, ".process").empty()) {
    fs::remove_all(get_previous_records());
    fs::rename(records_, get_previous_records());
  }
  fs::remove_all(records_);
}

void TraceDirectory::restore_previous_records() const {
  std::error_code ignored;  // there may be none
  if (!fs::exists(records_, ignored)) fs::rename(get_previous_records(), records_, ignored);
}

void TraceDirectory::discard_records() const {
  std::error_code ignored;
  fs::remove(get_replace_marker(), ignored);  // first, so that a remainder replaces no archive
  fs::remove_all(records_, ignored);
  restore_previous_records();
}

bool TraceDirectory::would_lose_trace(const Job& job, Ending command_exit) const {
  const bool is_parallel =
      job.uses_mpi || std::ranges::any_of(job.processes, [](const ProcessImage& process) {
        return process.state.uses_openmp || process.state.thread_count > 1;
      });
  return !is_parallel && command_exit.status != 0 &&
         (fs::exists(get_anchor_path()) || fs::exists(get_previous_records()));
}

bool TraceDirectory::has_recorder() const {
  return std::ranges::any_of(list_files(get_records_path(), ".settings"), [](const fs::path& file) {
    return FileLock{file, false}.is_held_elsewhere();
  });
}

bool TraceDirectory::is_running() const {
  if (has_recorder()) return true;
  if (!fs::exists(get_records_path())) return false;
  // Locks and mapped files may not be visible from another host, but a new snapshot is.
  const Word previous_activity_ns = get_last_activity_ns(get_records_path());
  try {
    request_snapshots(max_poll_interval_ns);
  } catch (const base::InputError&) {  // NOLINT(bugprone-empty-catch)
    // The processes' own files still show their activity.
  }
  std::this_thread::sleep_for(std::chrono::milliseconds{500});
  return get_last_activity_ns(get_records_path()) != previous_activity_ns;
}

Word TraceDirectory::request_snapshots(Word interval_ns) const {
  const SnapshotRequest request{get_real_ns(), interval_ns};
  overwrite_file(get_records_path() / "request",
                 {reinterpret_cast<const char*>(&request), sizeof request});
  return request.number;
}

bool TraceDirectory::convert_records(Ending command_exit) const {
  const FileLock lock{get_records_path(), true};
  // Another command converted them.
  if (!fs::exists(get_records_path())) return fs::exists(get_anchor_path());
  for (const fs::path& file :
       list_files(get_records_path(), ".done")) {  // of the launcher's other commands
    if (int status = 0, signal = 0; std::ifstream{file} >> status >> signal && status != 0 &&
                                    command_exit.status.value_or(0) == 0) {
      command_exit.status = status;
      command_exit.signal = signal;
    }
  }
  std::vector<ProcessImage> processes;
  for (const fs::path& file : list_files(get_records_path(), ".process")) {
    auto process = read_process(file);
    if (!process) ++command_exit.unreadable_process_count;
    if (process && !process->threads.empty()) processes.push_back(std::move(*process));
  }
  const JobSet job_set = group_into_jobs(std::move(processes));
  if (job_set.jobs.empty() || would_lose_trace(job_set.jobs.front(), command_exit)) {
    discard_records();
    return false;
  }
  const auto previous_handler =
      std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is an error to report
  write_jobs(job_set, command_exit, *this);
  std::signal(SIGXFSZ, previous_handler);
  std::error_code ignored;
  fs::remove_all(get_previous_records(), ignored);
  discard_records();
  return true;
}

FileLock::FileLock(const fs::path& file, bool is_blocking)
    : descriptor_{open(file.c_str(), O_RDWR | O_CLOEXEC)} {  // as NFS needs for a lock
  if (descriptor_ < 0) descriptor_ = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  held_elsewhere_ =
      flock(descriptor_, LOCK_EX | (is_blocking ? 0 : LOCK_NB)) != 0 && errno == EWOULDBLOCK;
}

FileLock::~FileLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

void write_file_atomically(const fs::path& file, std::string_view bytes) {
  const fs::path temporary_path = fmt::format("{}.{}.draft", file.string(), getpid());
  unlink(temporary_path.c_str());
  try {
    overwrite_file(temporary_path, bytes);
    if (rename(temporary_path.c_str(), file.c_str()) != 0) throw_write_error(file, errno);
  } catch (const base::InputError&) {
    unlink(temporary_path.c_str());
    throw;
  }
}

void set_path(PathBuffer& text, const fs::path& path) {
  const std::string absolute_path = fs::absolute(path).lexically_normal();
  if (absolute_path.size() >= text.size())
    throw base::InputError{fmt::format("the path {} is too long", absolute_path)};
  text = {};
  absolute_path.copy(text.data(), absolute_path.size());
}

void print_message(std::string_view message) {
  fmt::print(stderr, "kappa: {}\n", base::to_printable_lines(message));
}

std::uint64_t get_real_ns() {
  return std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
}

}  // namespace kappa::recorder
