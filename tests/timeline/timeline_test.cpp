#include <doctest/doctest.h>

#include <random>

#include "tests/timeline/ping_rounds.h"
#include "timeline/run_overview.h"
#include "timeline/timeline_window.h"

namespace kappa::timeline {
namespace {

constexpr std::array both_locations{model::LocationId{0}, model::LocationId{1}};

WindowRequest make_request(TimeSpan span, unsigned cells, unsigned lanes = 1) {
  return {span, {both_locations.begin(), both_locations.end()}, cells, lanes};
}

TEST_CASE("a window of few calls shows each one, nested, with its wait and its message") {
  const PingRounds rounds{{100, 200, 300}};
  const Run run = rounds.make_run();
  const Window window = TimelineIndex{run}.query_window(make_request({120, 330}, 100, 2));
  const Window::Row& row = window.rows[1];
  CHECK_FALSE(row.is_sampled);
  REQUIRE(row.lanes[0].size() == 1);
  CHECK(row.lanes[0][0].region == model::RegionId{1});
  REQUIRE(row.lanes[1].size() == 2);
  CHECK(row.lanes[1][0].begin == 110);
  CHECK(row.lanes[1][0].end == 320);
  REQUIRE(row.waits.size() == 2);
  CHECK(row.waits[0].end == 310);
  REQUIRE(window.messages.size() == 1);
  CHECK(window.messages[0].begin == 310);
  CHECK(window.messages[0].end == 320);
}

TEST_CASE("at any zoom a window is bounded in size, and its waits add up exactly") {
  std::mt19937 random{7};
  std::vector<model::Ticks> work(20'000);
  for (model::Ticks& length : work) length = 1 + random() % (random() % 50 == 0 ? 20'000 : 100);
  const PingRounds rounds{work};
  const Run run = rounds.make_run();
  const TimelineIndex index{run};
  for (int trial = 0; trial < 60; ++trial) {
    const model::Ticks begin = random() % rounds.trace.end;
    const TimeSpan span{begin, begin + 1 + ((rounds.trace.end - begin - 1) >> (trial % 15))};
    const auto get_overlap = [&](model::Ticks from, model::Ticks to) {
      return std::max<model::Ticks>(0, std::min(to, span.end) - std::max(from, span.begin));
    };
    model::Ticks expected = 0;
    model::Ticks now = 0;
    for (const model::Ticks length : work) {
      expected += get_overlap(now, now + length);
      now += length + 10;
    }
    const Window window = index.query_window(make_request(span, 50));
    double displayed_wait_time = 0;
    for (const Window::WaitSpan& wait : window.rows[1].waits) {
      displayed_wait_time += wait.share * static_cast<double>(get_overlap(wait.begin, wait.end));
    }
    CHECK(displayed_wait_time == doctest::Approx(expected));
    CHECK(window.rows[0].lanes[0].size() <= 100);
    CHECK(window.rows[1].waits.size() <= 51);
    CHECK(window.messages.size() <= 600);
    model::Ticks lost = 0;
    for (const RegionTime& time : compute_interval_profile(run, span)) lost += time.lost;
    CHECK(lost == expected);
  }
}

TEST_CASE("the overview counts each message once, and waits as a share of the time") {
  const PingRounds rounds{{90, 290}};
  const RunOverview sums = compute_overview(rounds.make_run());
  CHECK(sums.bytes == RunOverview::Grid{{0, 128}, {0, 0}});
  CHECK(sums.lost_by_row_and_kind[1][base::to_index(analysis::WaitKind::late_sender)] ==
        doctest::Approx(0.95));
  CHECK(sums.lost_by_kind_and_time[base::to_index(analysis::WaitKind::late_sender)][0] ==
        doctest::Approx(0.5));
}

}  // namespace
}  // namespace kappa::timeline
