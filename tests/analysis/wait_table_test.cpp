#include <doctest/doctest.h>

#include "analysis/wait.h"

using namespace kappa;
using namespace kappa::analysis;

TEST_CASE("a wait keeps its length and its last synchronisation, however large they are") {
  const std::vector<std::pair<model::Step, model::Ticks>> cases{
      {0, 1},
      {4094, (model::Ticks{1} << 40) - 1},
      {4095, model::Ticks{1} << 40},
      {7, 12345},
      {90'000, (model::Ticks{1} << 52) - 1}};
  WaitBuffer location_waits;
  model::Step step = 100'000;
  for (const auto& [sync_distance, length] : cases) {
    ++step;
    location_waits.add_wait(step, 0, 0, step - sync_distance, length, WaitKind::thread_lock,
                            waits_for_task_creation);
  }
  Waits waits{1};
  waits.set_waits(model::LocationId{0}, std::move(location_waits), step + 1);
  for (std::uint32_t row = 0; row < cases.size(); ++row) {
    const auto [sync_distance, length] = cases[row];
    const Wait& wait = waits[model::LocationId{0}][row];
    CHECK(waits.get_sync_step(model::LocationId{0}, row) == wait.step - sync_distance);
    CHECK(wait.get_length() <= length);
    CHECK(length - wait.get_length() <= length >> 39);
    CHECK(wait.kind == WaitKind::thread_lock);
  }
}
