#include "analysis/scratch_array.h"

#include <doctest/doctest.h>

#include <cstdint>
#include <stdexcept>

using namespace kappa;
using namespace kappa::analysis;

TEST_CASE("a scratch array is zero after an exception interrupted its previous use") {
  const auto write_and_throw = [] {
    ScratchArray<int> interrupted_array{8};
    interrupted_array.data()[3] = 1;
    throw std::runtime_error{"interrupted"};
  };
  CHECK_THROWS_AS(write_and_throw(), std::runtime_error);
  ScratchArray<int> array{8};
  CHECK(array.data()[3] == 0);
}

TEST_CASE("scratch arrays reuse memory, but never share it") {
  const auto first_address = reinterpret_cast<std::uintptr_t>(ScratchArray<int>{8}.data());
  ScratchArray<int> outer_array{8};
  ScratchArray<int> inner_array{8};
  CHECK(reinterpret_cast<std::uintptr_t>(outer_array.data()) == first_address);
  CHECK(inner_array.data() != outer_array.data());
}
