#include <doctest/doctest.h>
#include <execinfo.h>

#include <array>
#include <cstdlib>
#include <vector>

#include "recorder/preload/frame_rule.h"

namespace kappa::recorder {
namespace {

struct Backtraces {
  std::vector<Word> actual;
  std::vector<Word> expected;
};

[[gnu::noinline]] Backtraces collect_backtraces() {
  std::array<void*, 200> frames{};
  const int count = backtrace(frames.data(), frames.size());
  Backtraces backtraces;
  for (int frame = 1; frame < count; ++frame)
    backtraces.expected.push_back(reinterpret_cast<Word>(frames[frame]));
  Registers registers = KAPPA_CALLER;
  do {
    backtraces.actual.push_back(registers.pc);
  } while (find_frame_rule(registers.pc).unwind_frame(registers, ~Word{0}));
  return backtraces;
}

TEST_CASE("the unwinder finds the frames that libgcc's does, through optimised library code") {
  static Backtraces backtraces;
  std::array<int, 50> items{};
  std::qsort(items.data(), items.size(), sizeof(int), [](const void*, const void*) {
    if (backtraces.actual.empty()) backtraces = collect_backtraces();
    return 0;
  });
  CHECK(backtraces.actual.size() > 8);
  CHECK(backtraces.actual == backtraces.expected);
}

TEST_CASE("a wrong unwind rule reads nothing outside the stack") {
  std::array<Word, 4> stack{};
  const auto base = reinterpret_cast<Word>(stack.data());
  using Base = FrameRule::Base;
  for (const FrameRule rule :
       {FrameRule{1 << 30, 0, Base::sp}, FrameRule{16, 0, Base::fp}, FrameRule{-8, 0, Base::at_fp},
        FrameRule{8, 4096, Base::sp, FrameRule::SavedFp::at_frame},
        FrameRule{0, 0, Base::signal_frame}}) {
    Registers registers{1, base, 0x10};
    CHECK_FALSE(rule.unwind_frame(registers, base + sizeof stack));
  }
}

}  // namespace
}  // namespace kappa::recorder
