#include "tests/support/damage.h"

#include "base/input_error.h"
#include "base/temporary_directory.h"
#include "tests/support/analyzed_trace.h"
#include "tests/support/random_program.h"

using namespace kappa;
namespace fs = std::filesystem;

namespace {

/// Rank 1 waits 20 ms for rank 0. Rank 2, whose file is returned, calls a function `call_count`
/// times.
fs::path write_trace_with_busy_rank(TraceBuilder& builder, int call_count) {
  builder.get_rank(0).add_compute("fill", 20ms).add_send(1);
  builder.get_rank(1).add_receive(0);
  builder.get_rank(2).add_records([=, region = builder.get_archive().intern_region("tick")](
                                      OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
    for (int call = 0; call < call_count; ++call) {
      OTF2_EvtWriter_Enter(writer, nullptr, time += 50, region);
      OTF2_EvtWriter_Leave(writer, nullptr, time += 50, region);
    }
  });
  builder.get_rank(2).add_compute(call_count * 100ns);
  return builder.write_archive().parent_path() / "traces/2.evt";
}

void run_all_passes(const fs::path& archive) {
  const AnalyzedTrace analyzed{archive};
  model::Ticks total_cost = 0;
  for (const analysis::DelayCost& delay_cost : analyzed.compute_delay_costs())
    total_cost += delay_cost.cost;
  CHECK(total_cost == analyzed.get_total_lost_time().count());
  CHECK(analyzed.predict_scenario({}).gain == 0);
  analyzed.predict_scenario(
      {{analysis::Edit::Kind::free_network},
       {analysis::Edit::Kind::balance, analyzed.find_paths_ending_in("main")}});
}

}  // namespace

TEST_CASE("a rank's file that is cut short is used up to the cut") {
  for (const int call_count : {1'000, 150'000}) {
    TraceBuilder builder{3};
    const fs::path file = write_trace_with_busy_rank(builder, call_count);
    const std::uintmax_t full_size = file_size(file);
    REQUIRE((call_count < 150'000 || full_size > 3 << 20));
    for (const std::uintmax_t truncated_size :
         {full_size - 1, full_size * 9 / 10, std::uintmax_t{2} << 20, full_size / 2,
          full_size / 5}) {
      if (truncated_size > file_size(file)) continue;
      CAPTURE(truncated_size);
      resize_file(file, truncated_size);
      const AnalyzedTrace analyzed{builder};
      CHECK(analyzed.get_lost_time("late-sender") == TimeByRank{0ms, 20ms, 0ms});
      CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::truncated_location) == 1);
      CHECK(analyzed.trace.locations[model::LocationId{2}].event_count ==
            doctest::Approx(2.0 * call_count * truncated_size / full_size).epsilon(0.02));
      CHECK(analyzed.profile.duration <= builder.get_duration().count());
    }
  }
}

TEST_CASE("a large file whose middle is overwritten is used up to there") {
  TraceBuilder builder{3};
  const fs::path file = write_trace_with_busy_rank(builder, 150'000);
  for (const char filler : {'\0', '\xff', '\x05'}) {
    write_file(file, read_file_bytes(file).replace(3 << 19, 1 << 20, 1 << 20, filler));
    const AnalyzedTrace analyzed{builder};
    CHECK(analyzed.get_lost_time("late-sender") == TimeByRank{0ms, 20ms, 0ms});
    CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::truncated_location) == 1);
    CHECK(analyzed.profile.duration <= builder.get_duration().count());
  }
}

TEST_CASE("a rank's file that is empty or missing leaves the analysis of the rest") {
  TraceBuilder builder{3};
  const fs::path file = write_trace_with_busy_rank(builder, 10);
  SUBCASE("empty") { resize_file(file, 0); }
  SUBCASE("missing") { remove(file); }

  const AnalyzedTrace analyzed{builder};
  CHECK(analyzed.get_lost_time("late-sender") == TimeByRank{0ms, 20ms, 0ms});
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::missing_location) == 1);
}

TEST_CASE("a line end that was added to each file does no harm") {
  TraceBuilder builder{3};
  const fs::path directory = write_trace_with_busy_rank(builder, 10).parent_path().parent_path();
  for (const auto& entry : fs::recursive_directory_iterator{directory}) {
    if (entry.is_regular_file()) write_file(entry, read_file_bytes(entry) + "\n");
  }
  const AnalyzedTrace analyzed{builder};
  CHECK(analyzed.trace.event_count == builder.get_event_count());
  CHECK(analyzed.trace.notes.entries.empty());
}

TEST_CASE("an archive with nothing to analyse is refused, and the message names a file") {
  TraceBuilder builder{3};
  const fs::path directory = write_trace_with_busy_rank(builder, 10).parent_path().parent_path();
  SUBCASE("no anchor") { remove(builder.write_archive()); }
  SUBCASE("an empty anchor") { resize_file(builder.write_archive(), 0); }
  SUBCASE("an anchor that is text") {
    write_file(builder.write_archive(), "These are not the events.\n");
  }
  SUBCASE("no definitions") { remove(directory / "traces.def"); }
  SUBCASE("definitions cut short") { resize_file(directory / "traces.def", 40); }
  SUBCASE("no events") { remove_all(directory / "traces"); }

  CHECK_THROWS_WITH_AS(AnalyzedTrace{builder}, doctest::Contains(directory.c_str()),
                       base::InputError);
}

TEST_CASE("no cut or corrupted archive crashes or hangs the passes") {
  const unsigned seed_count = get_seed_count(300);
  RandomProgram plain{1};
  RandomProgram hybrid{2, {.has_threads = true}};
  std::vector<fs::path> originals{plain.builder.write_archive().parent_path(),
                                  hybrid.builder.write_archive().parent_path()};
  for (const char* name :
       {"scorep/omp_tasks", "scorep/omp_lock", "scorep/hybrid", "scorep/rma_pscw", "scorep/mpi_io",
        "scorep/persistent", "scorep/subcomm_reversed", "eztrace/persistent"}) {
    originals.push_back(fs::path{KAPPA_SOURCE_DIR} / "tests/reference" / name);
  }
  unsigned analyzed_count = 0;
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    const base::TemporaryDirectory directory;
    copy(originals[seed % originals.size()], directory.get_path(), fs::copy_options::recursive);
    std::mt19937 random{seed};
    const std::string description = corrupt_archive(directory.get_path(), random);
    INFO("seed ", seed, ": ", description);
    try {
      run_all_passes(directory.get_path());
      ++analyzed_count;
    } catch (const base::InputError& error) {
      CHECK(std::string_view{error.what()}.find(directory.get_path().string()) !=
            std::string_view::npos);
    }
  }
  CHECK(analyzed_count > seed_count / 2);
}
