#include <random>

#include "base/temporary_directory.h"
#include "tests/support/analyzed_trace.h"
#include "trace-reader/archive.h"

using namespace kappa;
using namespace kappa::analysis;
namespace fs = std::filesystem;

namespace {

using Clock = std::function<OTF2_TimeStamp(OTF2_TimeStamp)>;

Clock make_skewed_clock(OTF2_TimeStamp start, double shift, double drift) {
  return [=](OTF2_TimeStamp time) {
    return time + static_cast<std::int64_t>(
                      shift + drift * static_cast<double>(static_cast<std::int64_t>(time - start)));
  };
}

struct CopyState {
  OTF2_EvtWriter* out;
  Clock clock;
};

template <auto write>
constexpr auto copy_record = [](OTF2_LocationRef, OTF2_TimeStamp time, std::uint64_t, void* state,
                                OTF2_AttributeList*, auto... fields) -> OTF2_CallbackCode {
  const CopyState& copy_state = *static_cast<CopyState*>(state);
  write(copy_state.out, nullptr, copy_state.clock(time), fields...);
  return OTF2_CALLBACK_SUCCESS;
};

/// Copies a trace whose locations are its ranks. The copy has no local definitions, so no offsets.
void copy_with_clocks(const fs::path& original, const fs::path& directory,
                      const std::vector<Clock>& clocks) {
  ArchiveWriter events{directory, 1};
  const trace_reader::Reader reader = trace_reader::Archive{original}.open_archive();
  OTF2_EvtReaderCallbacks* callbacks = OTF2_EvtReaderCallbacks_New();
#define COPY(Record) \
  OTF2_EvtReaderCallbacks_Set##Record##Callback(callbacks, copy_record<OTF2_EvtWriter_##Record>)
  COPY(Enter);
  COPY(Leave);
  COPY(MpiSend);
  COPY(MpiRecv);
  COPY(MpiCollectiveBegin);
  COPY(MpiCollectiveEnd);
#undef COPY
  for (OTF2_LocationRef rank = 0; rank < clocks.size(); ++rank)
    OTF2_Reader_SelectLocation(reader.get(), rank);
  OTF2_Reader_OpenDefFiles(reader.get());
  OTF2_Reader_OpenEvtFiles(reader.get());
  for (OTF2_LocationRef rank = 0; rank < clocks.size(); ++rank) {
    CopyState copy_state{events.open_location(rank), clocks[rank]};
    OTF2_EvtReader* in = OTF2_Reader_GetEvtReader(reader.get(), rank);
    std::uint64_t count = 0;
    OTF2_Reader_ReadAllLocalDefinitions(reader.get(), OTF2_Reader_GetDefReader(reader.get(), rank),
                                        &count);
    OTF2_Reader_RegisterEvtCallbacks(reader.get(), in, callbacks, &copy_state);
    REQUIRE(OTF2_Reader_ReadAllLocalEvents(reader.get(), in, &count) == OTF2_SUCCESS);
    events.close_location(rank);
  }
  OTF2_EvtReaderCallbacks_Delete(callbacks);
  events.finish_archive(0, 0);
  for (const char* file : {"traces.def", "traces.otf2"})
    copy(original / file, directory / file, fs::copy_options::overwrite_existing);
}

}  // namespace

TEST_CASE("shifted and drifting clocks change a reference trace's largest waits by under 10%") {
  const std::pair<std::string, std::string> cases[] = {{"barrier_imbalance", "wait-at-barrier"},
                                                       {"wait_nxn", "wait-at-nxn"},
                                                       {"rotating_imbalance", "wait-at-nxn"},
                                                       {"early_reduce", "early-reduce"},
                                                       {"early_scan", "early-scan"},
                                                       {"master_worker", "late-sender"},
                                                       {"subcomm_reversed", "late-sender"},
                                                       {"late_sender_sendrecv", "late-sender"}};
  for (const auto& test_case : cases) {
    const fs::path original =
        fs::path{KAPPA_SOURCE_DIR} / "tests/reference/scorep" / test_case.first;
    const AnalyzedTrace reference{original};
    const TimeByRank expected = reference.get_lost_time(test_case.second);
    const Duration max_time = std::ranges::max(expected, {}, &ApproximateTime::time).time;
    for (unsigned seed = 0; seed < 4; ++seed) {
      INFO(test_case.first, ", seed ", seed);
      std::mt19937 random{seed};
      const auto draw_offset = [&] {
        return (static_cast<double>(random() % 81) - 40) * reference.trace.ticks_per_second / 1000;
      };
      std::vector<Clock> clocks;
      while (clocks.size() < reference.trace.ranks.size()) {
        const double shift = draw_offset();
        clocks.push_back(
            make_skewed_clock(reference.trace.begin, shift,
                              draw_offset() / static_cast<double>(reference.profile.duration)));
      }
      const base::TemporaryDirectory directory;
      copy_with_clocks(original, directory.get_path(), clocks);
      const AnalyzedTrace skewed{directory.get_path()};
      CHECK(skewed.get_anomaly_count(model::TraceAnomaly::clock_correction) > 0);
      const TimeByRank actual = skewed.get_lost_time(test_case.second);
      for (std::size_t rank = 0; rank < actual.size(); ++rank) {
        CHECK(abs(actual[rank].time - expected[rank].time).count() < max_time.count() / 10);
      }
    }
  }
}

TEST_CASE("skew that shows in no violation is repaired, unless the trace has offset records") {
  TraceBuilder builder{2, {.init_and_finalize = false}};
  builder.get_rank(0).add_compute(20ms).add_barrier().add_compute(30ms).add_send(1);
  builder.get_rank(1).add_barrier().add_receive(0).clock =
      make_skewed_clock(TraceBuilder::epoch, 15e6, 0);
  SUBCASE("without records") {
    const AnalyzedTrace analysis{builder};
    CHECK(analysis.get_lost_time("late-sender") == TimeByRank{0ms, 30ms});
    CHECK(analysis.get_anomaly_count(model::TraceAnomaly::clock_correction) > 0);
  }
  SUBCASE("with records") {
    builder.get_archive().local_definitions = [](OTF2_LocationRef, OTF2_DefWriter* out) {
      for (const OTF2_TimeStamp time : {TraceBuilder::epoch, 2 * TraceBuilder::epoch})
        OTF2_DefWriter_WriteClockOffset(out, time, 0, 0);
    };
    const AnalyzedTrace analysis{builder};
    CHECK(analysis.get_lost_time("late-sender") == TimeByRank{0ms, 15ms});
    CHECK(analysis.get_anomaly_count(model::TraceAnomaly::clock_correction) == 0);
  }
}

TEST_CASE("a small violation does not overrule measured offsets") {
  TraceBuilder builder{2, {.init_and_finalize = false}};
  // Rank 1 leaves the barrier 3 ms late, which resembles clock skew.
  builder.get_rank(0).add_barrier().add_compute(30ms).add_send(1);
  builder.get_rank(1).add_barrier().add_receive(0).clock = [](OTF2_TimeStamp time) {
    const OTF2_TimeStamp elapsed = time - TraceBuilder::epoch;
    return elapsed > 20'000'000 ? time - 10'000 : elapsed > 500 ? time + 3'000'000 : time;
  };
  builder.get_archive().local_definitions = [](OTF2_LocationRef, OTF2_DefWriter* out) {
    for (const OTF2_TimeStamp time : {TraceBuilder::epoch, 2 * TraceBuilder::epoch})
      OTF2_DefWriter_WriteClockOffset(out, time, 0, 0);
  };

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time("late-sender") == TimeByRank{0ms, 27ms});
  CHECK(analysis.get_anomaly_count(model::TraceAnomaly::clock_correction) > 0);
}

TEST_CASE("round trips alone fix the clocks") {
  TraceBuilder builder{3, {.init_and_finalize = false}};
  for (int step = 0; step < 3; ++step) {
    builder.get_rank(0).add_compute(10ms).add_send(1).add_receive(1);
    builder.get_rank(1).add_receive(0).add_send(2).add_receive(2).add_send(0);
    builder.get_rank(2).add_receive(1).add_compute(4ms).add_send(1);
  }
  builder.get_rank(1).clock = make_skewed_clock(TraceBuilder::epoch, -35e6, 0);
  builder.get_rank(2).clock = make_skewed_clock(TraceBuilder::epoch, 60e6, 0);

  CHECK(get_lost_time(builder, "late-sender") == TimeByRank{12ms, 42ms, 30ms});
}

TEST_CASE("a message received before it was sent moves the clocks no more than it must") {
  TraceBuilder builder{2, {.init_and_finalize = false}};
  builder.get_rank(0).add_compute(20ms).add_send(1);
  builder.get_rank(1).add_receive(0).clock = make_skewed_clock(TraceBuilder::epoch, -30e6, 0);

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time("late-sender") == TimeByRank{0ms, 20ms});
  CHECK(analysis.get_anomaly_count(model::TraceAnomaly::clock_correction) > 0);
}

TEST_CASE("a rank's threads are corrected with it") {
  TraceBuilder builder{2};
  for (const int rank : {0, 1}) {
    builder.get_rank(rank)
        .add_barrier()
        .add_parallel(2,
                      [=](ThreadBuilder& thread, int thread_number) {
                        thread.add_compute(10ms * (1 + thread_number + rank));
                      })
        .add_allreduce();
  }
  for (const int thread : {0, 1})
    builder.get_thread(1, thread).clock = make_skewed_clock(TraceBuilder::epoch, 45e6, 0);

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time_by_location("omp-implicit-barrier") ==
        TimeByLocation{10ms, 0ms, 10ms, 0ms});
  CHECK(analysis.get_lost_time("wait-at-nxn") == TimeByRank{10ms, 0ms});
}
