// Usage: kappa-monitor SETTINGS_FILE REGISTRY_FILE [PARENT_PID]
//
// Pauses and resumes the registered processes, stores their heartbeats and answers watchers. It
// exits when no registered process is left and PARENT_PID, if given, is no longer its parent. It is
// started with all signals blocked.
#include <algorithm>
#include <cstdlib>
#include <list>
#include <string>

#include "recorder/format/close_descriptors.h"
#include "recorder/monitor/monitored_process.h"
#include "recorder/preload/run_control.h"

namespace kappa::recorder {
namespace {

class Monitor {
 public:
  Monitor(const Settings& settings, std::string registry_path)
      : settings_{settings}, registry_path_{std::move(registry_path)} {}

  void run_loop(int parent_pid) {
    for (bool is_registry_open = true;;) {
      if (is_registry_open) read_registry(File{registry_path_.c_str(), O_RDONLY});
      const Word delay_ns = serve_processes();
      if (processes_.empty() && getppid() != parent_pid) {
        if (!is_registry_open) return;
        close_registry();
        is_registry_open = false;
      } else {
        usleep(delay_ns / 1000 + 1);
      }
    }
  }

 private:
  void read_registry(const File& registry) {
    struct stat status{};
    if (!registry || fstat(registry.get_descriptor(), &status) != 0 || status.st_uid != geteuid())
      return;
    std::string text(status.st_size > registry_offset_ ? status.st_size - registry_offset_ : 0,
                     '\0');
    text.resize(registry.read_at(text.data(), text.size(), registry_offset_));
    for (std::size_t begin = 0, end = 0; (end = text.find('\n', begin)) != std::string::npos;
         begin = end + 1) {
      processes_.emplace_back(settings_, text.substr(begin, end - begin));
      registry_offset_ += static_cast<off_t>(end + 1 - begin);
    }
  }

  /// Makes the next process start a new monitor. One that has already opened the registry is served
  /// by this one.
  void close_registry() {
    const File registry{registry_path_.c_str(), O_RDONLY};
    Settings current;
    read_control_file(settings_, std::to_string(settings_.launch_rank) + ".settings", current);
    // After `kappa record --force`, the path is that of another run's registry.
    if (current.start_real_ns != settings_.start_real_ns) return;
    unlink(registry_path_.c_str());
    usleep(20'000);
    read_registry(registry);
  }

  /// Returns the nanoseconds until the next round.
  Word serve_processes() {
    // The request is read first, so that its snapshots reflect any earlier change of the control
    // file.
    const Word previous_request = request_.number;
    read_control_file(settings_, "request", request_);
    const ClockReading clocks = read_clocks();
    if (request_.number != previous_request) request_steady_ns_ = clocks.steady_ns;
    const bool is_paused = is_run_paused(settings_, clocks.real_ns);
    processes_.remove_if([&](MonitoredProcess& process) {
      const MonitoredProcess::Status status = process.poll_status();
      if (status == MonitoredProcess::Status::running) {
        process.update_state(clocks, is_paused);
        process.answer_request(request_.number, buffer_);
      }
      return status == MonitoredProcess::Status::ended;
    });

    const bool is_watched =
        request_.number != 0 && clocks.steady_ns - request_steady_ns_ < 5 * max_poll_interval_ns;
    const Word interval_ns =
        is_watched ? std::clamp(request_.interval_ns, min_poll_interval_ns, max_poll_interval_ns)
                   : max_poll_interval_ns;
    // The delay to a window edge that has passed wraps around to a large value.
    const Word elapsed_ns = get_elapsed_ns(settings_, clocks.real_ns);
    return std::min({settings_.window_begin_ns - elapsed_ns - 1,
                     settings_.window_end_ns - elapsed_ns - 1,
                     get_poll_delay_ns(read_clocks().real_ns, interval_ns)});
  }

  const Settings& settings_;
  std::string registry_path_;
  off_t registry_offset_ = 0;
  std::list<MonitoredProcess> processes_;
  SnapshotRequest request_;
  Word request_steady_ns_ = 0;  // when `request_` was first read
  std::vector<char> buffer_;
};

/// Leaves the session, and closes the inherited descriptors: a launcher waits for its pipes to
/// close.
void detach_from_launcher() {
  setsid();
  const int null_device = open("/dev/null", O_RDWR);
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) dup2(null_device, descriptor);
  close_descriptors_from(STDERR_FILENO + 1);
}

}  // namespace
}  // namespace kappa::recorder

int main(int argument_count, char** arguments) {
  using namespace kappa::recorder;
  if (argument_count < 3) {
    write_warning(
        "kappa-monitor is started by `kappa record`, and expects SETTINGS_FILE REGISTRY_FILE");
    return 2;
  }
  // A recording that was short, or whose command did not start, has removed SETTINGS_FILE by now.
  Settings settings;
  if (File{arguments[1], O_RDONLY}.read_at(&settings, sizeof settings) != sizeof settings ||
      settings.magic != format_magic) {
    return 0;
  }
  detach_from_launcher();
  select_clock();
  const long parent_pid = argument_count > 3 ? std::strtol(arguments[3], nullptr, 10) : -1;
  Monitor{settings, arguments[2]}.run_loop(static_cast<int>(parent_pid));
}
