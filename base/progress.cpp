#include "base/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

namespace kappa::base {

Progress::~Progress() {
  if (is_visible_) std::fputs("\r\x1b[K", stderr);
}

void Progress::add_progress(double amount) {
  const std::lock_guard lock{mutex_};
  completed_ += amount;
  const Clock::time_point now = Clock::now();
  if (now < next_update_time_ || completed_ <= 0) return;
  next_update_time_ = now + std::chrono::milliseconds{250};
  if (isatty(STDERR_FILENO) == 0) return;
  const double fraction = std::min(1.0, completed_ / total_);
  const double remaining_seconds =
      std::chrono::duration<double>{now - start_time_}.count() * (1 - fraction) / fraction;
  fmt::print(stderr, "\rkappa: {}, {:.0f}%, about {:.0f} s left\x1b[K", label_, 100 * fraction,
             remaining_seconds);
  is_visible_ = true;
}

}  // namespace kappa::base
