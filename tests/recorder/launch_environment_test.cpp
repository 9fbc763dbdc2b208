#include "recorder/format/launch_environment.h"

#include <doctest/doctest.h>

using kappa::recorder::get_slurm_node_entry;

TEST_CASE("a Slurm list gives the task count of each node") {
  constexpr unsigned expected_counts[] = {2, 2, 2, 1, 48, 48, 0};
  for (unsigned node_index = 0; node_index < std::size(expected_counts); ++node_index) {
    CHECK(get_slurm_node_entry("2(x3),1,48(x2)", node_index) == expected_counts[node_index]);
  }
}

TEST_CASE("a malformed Slurm list gives no task count") {
  for (const char* list : {"", "x", "2(x", "2,", "(x3)"}) CHECK(get_slurm_node_entry(list, 1) == 0);
}
