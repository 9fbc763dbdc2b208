#include "recorder/mpi/handle_table.h"

#include <doctest/doctest.h>

#include <map>
#include <random>

namespace kappa::recorder {
namespace {

TEST_CASE("the table of handles behaves as a map") {
  std::mt19937 random{5};
  HandleTable<int> table;
  std::map<Word, int> expected;
  int mismatch_count = 0;
  for (int step = 0; step < 50000; ++step) {
    const Word key = 64 * (1 + random() % 700);
    const int* value = table.find(key);
    if (expected.contains(key) ? value == nullptr || *value != expected[key] : value != nullptr)
      ++mismatch_count;
    if (random() % 2 == 0) {
      table[key] = expected[key] = step;
    } else {
      table.erase(key);
      expected.erase(key);
    }
  }
  CHECK(mismatch_count == 0);
}

}  // namespace
}  // namespace kappa::recorder
