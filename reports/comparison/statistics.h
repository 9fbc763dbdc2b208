// Statistics of repeated timings.
#pragma once

#include <optional>
#include <span>

namespace kappa::reports {

struct Interval {
  double low = 0;
  double high = 0;
};

/// `samples` must not be empty.
double get_mean(std::span<const double> samples);

/// Returns the 95% confidence interval of mean(`after`) / mean(`before`), by Welch's method on the
/// logarithm of that ratio. A side with one sample is taken to vary as much as the other. Returns
/// nothing if both have one. All samples must be positive.
std::optional<Interval> estimate_ratio_interval(std::span<const double> before,
                                                std::span<const double> after);

}  // namespace kappa::reports
