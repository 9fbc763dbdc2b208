#include "reports/comparison/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace kappa::reports {

namespace {

/// The 97.5% quantile of Student's t distribution. Beyond the table it is the Cornish-Fisher
/// expansion, which is within 0.002 there.
double get_t_quantile(std::size_t degrees_of_freedom) {
  constexpr std::array table{12.706, 4.303, 3.182, 2.776, 2.571};
  if (degrees_of_freedom <= table.size()) return table.at(degrees_of_freedom - 1);
  const double inverse = 1 / static_cast<double>(degrees_of_freedom);
  return 1.95996 + inverse * (2.3723 + inverse * (2.8225 + inverse * 2.5558));
}

/// The sample variance over the squared mean. `samples` has at least two elements.
double get_relative_variance(std::span<const double> samples) {
  const double mean = get_mean(samples);
  double sum = 0;
  for (const double sample : samples) sum += std::pow(sample / mean - 1, 2);
  return sum / static_cast<double>(samples.size() - 1);
}

}  // namespace

double get_mean(std::span<const double> samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

std::optional<Interval> estimate_ratio_interval(std::span<const double> before,
                                                std::span<const double> after) {
  const auto [fewer, more] =
      before.size() <= after.size() ? std::pair{before, after} : std::pair{after, before};
  if (more.size() < 2) return std::nullopt;
  const auto fewer_count = static_cast<double>(fewer.size());
  const auto more_count = static_cast<double>(more.size());
  const double fewer_error = get_relative_variance(fewer.size() > 1 ? fewer : more) / fewer_count;
  const double more_error = get_relative_variance(more) / more_count;
  const double squared_error = fewer_error + more_error;
  double degrees_of_freedom = more_count - 1;
  if (fewer.size() > 1 && squared_error > 0) {
    degrees_of_freedom =
        std::pow(squared_error, 2) /
        (std::pow(fewer_error, 2) / (fewer_count - 1) + std::pow(more_error, 2) / (more_count - 1));
  }
  // Rounding down widens the interval.
  const auto whole_degrees = static_cast<std::size_t>(std::max(1.0, degrees_of_freedom + 1e-9));
  const double factor = std::exp(get_t_quantile(whole_degrees) * std::sqrt(squared_error));
  const double ratio = get_mean(after) / get_mean(before);
  return Interval{ratio / factor, ratio * factor};
}

}  // namespace kappa::reports
