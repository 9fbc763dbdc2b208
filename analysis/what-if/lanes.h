// The what-if replay computes several scenarios at once, each in one lane of a SIMD vector.
#pragma once

#include <algorithm>
#include <array>

namespace kappa::analysis {

/// One time for each scenario, in ticks since the trace's begin, which a double holds exactly.
/// Operands are passed by value, so that the compiler can rule out aliasing and vectorise.
template <std::size_t width>
struct Lanes : std::array<double, width> {
  template <class Operation>
  [[gnu::always_inline]] static Lanes generate_lanes(Operation operation) {
    Lanes result;
    for (std::size_t lane = 0; lane < width; ++lane) result[lane] = operation(lane);
    return result;
  }
  friend Lanes operator+(Lanes lhs, double other) {
    return generate_lanes([&](std::size_t lane) { return lhs[lane] + other; });
  }
  friend Lanes operator-(Lanes lhs, double other) { return lhs + -other; }
  friend Lanes operator*(Lanes lhs, double other) {
    return generate_lanes([&](std::size_t lane) { return lhs[lane] * other; });
  }
  friend Lanes get_lane_max(Lanes lhs, Lanes other) {
    return generate_lanes([&](std::size_t lane) { return std::max(lhs[lane], other[lane]); });
  }
  void operator+=(Lanes other) {
    *this = generate_lanes([&](std::size_t lane) { return (*this)[lane] + other[lane]; });
  }
};

/// The time of one event in the trace and in each scenario.
template <std::size_t width>
struct ReplayTime {
  double recorded_time;
  Lanes<width> replayed_times;

  void update_max(const ReplayTime& other) {
    recorded_time = std::max(recorded_time, other.recorded_time);
    replayed_times = get_lane_max(replayed_times, other.replayed_times);
  }
};

}  // namespace kappa::analysis
