#include "trace-reader/events/open_requests.h"

#include <doctest/doctest.h>

#include <map>
#include <random>

using namespace kappa;
using namespace kappa::trace_reader;

TEST_CASE("a backlog of requests is found again, in whatever order they end") {
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937 random{seed};
    OpenRequests requests;
    std::map<std::uint64_t, std::uint32_t> expected_rows;
    for (std::uint32_t row = 1; row < 3000; ++row) {
      const bool is_growing = row / 500 % 2 == 0;
      if (expected_rows.empty() || (random() % 5 != 0) == is_growing) {
        const std::uint64_t request = seed % 2 == 0 || random() % 4 != 0 ? row : random() % row;
        requests.add_request(request, expected_rows[request] = row);
      } else {
        const auto completed = std::next(expected_rows.begin(), random() % expected_rows.size());
        REQUIRE(requests.extract_row(completed->first) == completed->second);
        expected_rows.erase(completed);
      }
    }
  }
}
