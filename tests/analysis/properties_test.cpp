// Invariants of the analysis, checked on seeded random programs.
#include "tests/support/analyzed_trace.h"
#include "tests/support/random_program.h"

using namespace kappa;
using namespace kappa::analysis;

namespace {

const unsigned seed_count = get_seed_count(40);

std::vector<model::Ticks> get_recorded_times(const model::Location& location) {
  std::vector<model::Ticks> times(location.timeline.size());
  for (model::Step step = 0; step < times.size(); ++step)
    times[step] = location.timeline.get_time(step);
  return times;
}

}  // namespace

TEST_CASE("every wait of a random program is the one that the definitions give") {
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    CAPTURE(seed);
    RandomProgram program{seed};
    const AnalyzedTrace analysis{program.builder};
    RandomProgram::WaitList actual;
    for (int rank = 0; rank < program.builder.get_rank_count(); ++rank) {
      for (const Wait& wait : analysis.waits[base::to_id<model::LocationId>(rank)]) {
        const model::Ticks entry_time =
            analysis.trace.locations[base::to_id<model::LocationId>(rank)].timeline.get_time(
                wait.step) -
            analysis.trace.begin;
        if (wait.get_length() > 0)
          actual[{std::string{get_wait_kind_name(wait.kind)}, rank, entry_time}] +=
              wait.get_length();
      }
    }
    RandomProgram::WaitList expected = program.compute_expected_waits();
    REQUIRE(expected.size() > 10);
    for (const auto& entry : actual) expected.try_emplace(entry.first, 0);
    for (const auto& entry : expected) {
      INFO(std::get<0>(entry.first), " on rank ", std::get<1>(entry.first), " at ",
           std::get<2>(entry.first));
      REQUIRE(actual[entry.first] == entry.second);
    }
    CHECK(analysis.trace.notes.entries.empty());
  }
}

TEST_CASE("the causes of each kind of wait add up to its time") {
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    CAPTURE(seed);
    RandomProgram program{seed, {.has_threads = seed % 3 != 0}};
    const AnalyzedTrace analysis{program.builder};
    std::map<std::string_view, model::Ticks> remainders;
    for (const auto& location_waits : analysis.waits) {
      for (const Wait& wait : location_waits)
        remainders[get_wait_kind_name(wait.kind)] += wait.get_length();
    }
    for (const DelayCost& delay_cost : analysis.compute_delay_costs()) {
      REQUIRE(delay_cost.cost >= 0);
      remainders[wait_kind_names.at(delay_cost.wait_class)] -= delay_cost.cost;
    }
    for (const auto& remainder : remainders)
      CHECK_MESSAGE(remainder.second == 0, std::string{remainder.first});
  }
}

TEST_CASE("waits lie within their calls and do not overlap") {
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    CAPTURE(seed);
    RandomProgram program{seed, {.has_threads = true}};
    const AnalyzedTrace analysis{program.builder};
    for (std::size_t location_index = 0; location_index < analysis.waits.size(); ++location_index) {
      const model::Location& location =
          analysis.trace.locations[base::to_id<model::LocationId>(location_index)];
      const base::Column<Wait>& location_waits =
          analysis.waits[base::to_id<model::LocationId>(location_index)];
      for (std::size_t row = 0; row < location_waits.size(); ++row) {
        REQUIRE(get_wait_begin(location, location_waits, row) + location_waits[row].get_length() <=
                location.timeline.get_time(location_waits[row].step + 1));
      }
    }
  }
}

TEST_CASE("a replay with no edit reproduces every time") {
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    CAPTURE(seed);
    RandomProgram program{seed, {.has_threads = seed % 3 != 0}};
    const AnalyzedTrace analysis{program.builder};
    const auto times = replay_step_times(analysis.trace, analysis.profile, analysis.focus, {});
    for (std::size_t location_index = 0; location_index < times.size(); ++location_index) {
      CAPTURE(location_index);
      CHECK(times[base::to_id<model::LocationId>(location_index)] ==
            get_recorded_times(
                analysis.trace.locations[base::to_id<model::LocationId>(location_index)]));
    }
    CHECK(analysis.predict_scenario({}).gain == 0);
  }
}

TEST_CASE("a replay with a faster function takes as long as the faster program") {
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    CAPTURE(seed);
    RandomProgram before{seed, {.has_progress_dependence = false}};
    RandomProgram after{seed, {.has_progress_dependence = false, .solve_divisor = 2}};
    const AnalyzedTrace analysis{before.builder};
    const Prediction prediction = analysis.predict_scenario(
        {{Edit::Kind::scale, analysis.find_paths_ending_in("solve"), 0.5}});
    REQUIRE(prediction.is_known);
    CHECK(ApproximateTime{Duration{prediction.gain}} ==
          before.builder.get_duration() - after.builder.get_duration());
  }
}
