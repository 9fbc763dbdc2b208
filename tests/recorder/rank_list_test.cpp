#include "recorder/live/rank_list.h"

#include <doctest/doctest.h>

namespace kappa::recorder {
namespace {

TEST_CASE("a rank list matches its ranges, and a malformed one is rejected") {
  CHECK(find_rank("0-3,8", 3) == true);
  CHECK(find_rank("0-3,8", 8) == true);
  CHECK(find_rank("0-3,8", 4) == false);
  for (const char* text : {"", "1,", "3-1", "-2", "1-", "one"})
    CHECK_FALSE(find_rank(text, 1).has_value());
}

}  // namespace
}  // namespace kappa::recorder
