#pragma once

#include <chrono>
#include <mutex>
#include <string_view>

namespace kappa::base {

/// Prints the completed percentage and remaining time on standard error, if that is a terminal and
/// the work has lasted a second.
class Progress {
 public:
  /// `label` must outlive the object. `total` is the expected sum of all amounts.
  Progress(std::string_view label, std::size_t total)
      : label_{label}, total_{static_cast<double>(total)} {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Adds `amount` to the completed work. Thread-safe.
  void add_progress(double amount);

 private:
  using Clock = std::chrono::steady_clock;

  std::string_view label_;
  double total_;
  double completed_ = 0;
  Clock::time_point start_time_ = Clock::now();
  Clock::time_point next_update_time_ = start_time_ + std::chrono::seconds{1};
  bool is_visible_ = false;
  std::mutex mutex_;
};

}  // namespace kappa::base
