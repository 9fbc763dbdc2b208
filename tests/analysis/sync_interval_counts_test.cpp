#include "analysis/root-causes/sync_interval_counts.h"

#include <doctest/doctest.h>

using namespace kappa;
using namespace kappa::analysis;

TEST_CASE("the interval count of a wait is zero after as many removals as additions") {
  constexpr model::LocationId location{0};
  for (const unsigned interval_count : {1, 254, 255, 256, 1000}) {
    CAPTURE(interval_count);
    SyncIntervalCounts original{{{location, 10, 13}}};
    for (unsigned interval_index = 0; interval_index < interval_count; ++interval_index)
      original.increment_count(location, 11);
    SyncIntervalCounts counts = original.copy_counts();
    unsigned removed_count = 1;
    while (removed_count <= interval_count && !counts.decrement_count(location, 11))
      ++removed_count;
    CHECK(removed_count == interval_count);
    CHECK(counts.is_zero(location, 11));
    CHECK(counts.is_zero(location, 12));
    CHECK_FALSE(original.is_zero(location, 11));
  }
}
