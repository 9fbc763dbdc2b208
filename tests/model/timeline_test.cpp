#include "model/timeline.h"

#include <doctest/doctest.h>

#include <random>

using namespace kappa;
using namespace kappa::model;

TEST_CASE("a timeline gives back its steps, however long the run and however many the call paths") {
  struct ExpectedStep {
    Ticks time;
    CallPathId path;
    bool is_entry;
  };
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random{seed};
    const auto pick_bits = [&](unsigned bits) { return random() % (std::uint64_t{1} << bits); };
    constexpr unsigned step_count = 300;
    Timeline timeline;
    std::vector<ExpectedStep> expected_steps;
    auto now = static_cast<Ticks>(pick_bits(60));
    for (unsigned step = 0; step < step_count; ++step) {
      const auto pick_path = [&] {
        return base::to_id<CallPathId>(pick_bits(1 + 23 * step / step_count));
      };
      now += static_cast<Ticks>(pick_bits(48 * step / step_count));
      const ExpectedStep& next =
          expected_steps.emplace_back(ExpectedStep{now, pick_path(), random() % 2 == 0});
      REQUIRE(timeline.append_step(next.time, next.path, next.is_entry) == step);
      const Step changed_step = random() % expected_steps.size();
      if (random() % 4 == 0)
        timeline.set_path(changed_step, expected_steps[changed_step].path = pick_path());
      if (random() % 50 == 0) timeline.shrink_to_fit();
    }
    if (seed % 2 == 0) timeline.extend_begin(expected_steps[0].time -= Ticks{1} << (seed + 5));

    Step visited_count = 0;
    timeline.for_each_step(0, step_count - 1, [&](const Timeline::StepInterval& step) {
      const ExpectedStep& expected = expected_steps[visited_count];
      REQUIRE(step.step == visited_count++);
      REQUIRE(step.path == expected.path);
      REQUIRE(step.is_entry == expected.is_entry);
      REQUIRE(step.begin == expected.time);
      REQUIRE(step.end == expected_steps[visited_count].time);
    });
    CHECK(visited_count == step_count - 1);
    CHECK(timeline.get_time(step_count - 1) == now);
    CHECK(timeline.get_path(step_count - 1) == expected_steps.back().path);
  }
}
