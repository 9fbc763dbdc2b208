// Samples the calling thread's stack, to attribute the time between recorded calls.
#pragma once

#include <ctime>

namespace kappa::recorder {

/// Starts the calling thread's sample timer, unless sampling is disabled.
void start_sampling();
void stop_sampling();

/// Reinstalls the sample handler after a call that may have replaced it. The replacement then gets
/// every signal that is not a sample.
void restore_sample_handler();

/// Stops the calling thread's timer for its lifetime, on a kernel that could otherwise raise the
/// signal on the way into a blocking system call and make that fail with EINTR.
class SamplingPause {
 public:
  SamplingPause() {
    if (is_needed) [[unlikely]] {
      set_timer({}, &schedule_);
    }
  }
  SamplingPause(const SamplingPause&) = delete;
  ~SamplingPause() {
    if (is_needed) [[unlikely]] {
      set_timer(schedule_, nullptr);
    }
  }

  static inline bool is_needed = false;

 private:
  static void set_timer(const itimerspec& schedule, itimerspec* previous);

  itimerspec schedule_{};
};

}  // namespace kappa::recorder
