// Samples and controls a run that `kappa record` is recording, through files in its directory.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>

#include "recorder/live/live_sample.h"

namespace kappa::recorder {

/// Changes to a run's settings. An empty field keeps the current value.
struct WatchSettings {
  std::optional<bool> paused;
  std::optional<double> period_s;
  std::optional<unsigned> depth;     // 0 for whole stacks
  std::optional<std::string> ranks;  // such as "0-3,8", or "all"
};

/// Returns whether `directory` holds the records of a run that is still alive.
bool is_being_recorded(const std::filesystem::path& directory);

class Watcher {
 public:
  /// Throws InputError if no run is in progress in `directory`, or if it is another user's.
  explicit Watcher(const std::filesystem::path& directory);
  ~Watcher();

  /// Requests a snapshot of every process, and waits up to 0.7 s for each attempt. Returns nothing
  /// once the run has ended.
  std::optional<LiveSample> take_sample();
  /// Applies `settings` to the run, and so to all its watchers. Throws InputError.
  void set_run_settings(const WatchSettings& settings);
  /// Applies the period, depth and ranks of `settings` to this watcher only. Throws InputError.
  void set_local_settings(const WatchSettings& settings);
  /// Sleeps until the next sample is due, after one that was requested at `start_time`.
  void wait_for_period(std::chrono::steady_clock::time_point start_time) const;
  /// Returns the error message for a run that has ended or has not begun.
  std::string describe_missing_run() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kappa::recorder
