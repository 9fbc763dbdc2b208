// A recorded process, as kappa-monitor sees it through its mapped files.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "recorder/format/state_format.h"

namespace kappa::recorder {

/// Maps the first `size` bytes of the file `path`, shared and writable. Null on failure.
std::shared_ptr<void> map_file_prefix(const std::string& path, std::size_t size);

class MonitoredProcess {
 public:
  enum class Status { running, stopped, ended };

  MonitoredProcess(const Settings& settings, const std::string& name);

  Status poll_status();
  /// Stores the heartbeat, and whether the process is to pause its trace.
  void update_state(const ClockReading& clocks, bool is_paused);
  /// Writes a snapshot, unless `request` has been answered. `bytes` is a reusable buffer.
  void answer_request(Word request, std::vector<char>& bytes);

 private:
  ProcessState& get_state() const { return *static_cast<ProcessState*>(mapping_.get()); }
  bool append_thread(std::uint32_t thread_index, std::vector<char>& bytes);

  std::string path_stem_;
  std::string snapshot_path_;
  std::shared_ptr<void> mapping_;
  std::string stack_start_;  // as in /proc/PID/stat. It changes when the process calls execve().
  Word answered_request_ = 0;
};

}  // namespace kappa::recorder
