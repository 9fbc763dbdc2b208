#include <doctest/doctest.h>

#include <map>
#include <random>

#include "base/containers/recurring_map.h"
#include "base/containers/sort_runs.h"
#include "base/containers/timing_wheel.h"

using namespace kappa;
using namespace kappa::base;

TEST_CASE("merging runs gives what a stable sort does") {
  struct Row {
    unsigned key;
    unsigned position;
    bool operator==(const Row&) const = default;
  };
  for (unsigned seed = 0; seed < 50; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    Column<Row> rows;
    for (unsigned position = 0, key = 0; position < 4 * seed; ++position)
      rows.push_back({key = random() % 12 == 0 ? 0 : key + random() % 3, position});
    std::vector<Row> expected{rows.begin(), rows.end()};
    std::ranges::stable_sort(expected, {}, &Row::key);
    sort_runs(rows, &Row::key);
    CHECK(std::ranges::equal(rows, expected));
  }
}

TEST_CASE("a recurring map is a map, whether keys come in rounds or at random") {
  std::mt19937 random{3};
  RecurringMap<unsigned, int, 2> map;
  std::map<unsigned, int> expected;
  for (unsigned step = 0; step < 5000; ++step) {
    const unsigned key = step / 500 % 2 == 0 ? step % 37 : random() % 90;
    REQUIRE(++map.find_or_insert(key, key % 5) == ++expected[key]);
  }
  CHECK(map.get_entries().size() == expected.size());
}

TEST_CASE("a timing wheel gives each item once, at its row") {
  std::mt19937 random{4};
  TimingWheel<unsigned> queue;
  std::vector<unsigned> due_counts(3000);
  for (auto remaining_count = static_cast<unsigned>(due_counts.size()); remaining_count > 0;) {
    for (const unsigned max_distance : {3U, 300U, remaining_count}) {
      const unsigned row = remaining_count - 1 - random() % std::min(max_distance, remaining_count);
      queue.add_item(row, remaining_count, row);
      ++due_counts[row];
    }
    unsigned popped_count = 0;
    queue.pop_items(--remaining_count, [&](unsigned row) {
      popped_count += row == remaining_count ? 1 : due_counts.size();
    });
    REQUIRE(popped_count == due_counts[remaining_count]);
  }
}
