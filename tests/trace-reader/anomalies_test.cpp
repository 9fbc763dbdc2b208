// What producers really write, and what the reader makes of it.
#include "tests/support/analyzed_trace.h"

using namespace kappa;

namespace {

/// Rank 1 waits 20 ms for rank 0.
void add_late_message(TraceBuilder& builder) {
  builder.get_rank(0).add_compute("fill", 20ms).add_send(1);
  builder.get_rank(1).add_receive(0);
}

/// Analyses the trace, and checks the event count and the wait, which no anomaly may change.
AnalyzedTrace analyze_and_check(TraceBuilder& builder) {
  AnalyzedTrace analyzed{builder};
  CHECK(analyzed.trace.event_count == builder.get_event_count());
  CHECK(analyzed.get_lost_time("late-sender") == TimeByRank{0ms, 20ms});
  return analyzed;
}

ThreadBuilder::Record make_enter_record(OTF2_RegionRef region) {
  return [=](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
    OTF2_EvtWriter_Enter(writer, nullptr, time, region);
  };
}

ThreadBuilder::Record make_leave_record(OTF2_RegionRef region) {
  return [=](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
    OTF2_EvtWriter_Leave(writer, nullptr, time, region);
  };
}

ThreadBuilder::Record make_measurement_record(OTF2_MeasurementMode mode) {
  return [=](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
    OTF2_EvtWriter_MeasurementOnOff(writer, nullptr, time, mode);
  };
}

}  // namespace

TEST_CASE("declared event counts are not believed") {
  for (const std::uint64_t declared : {0UL, 3UL, 1UL << 60}) {
    TraceBuilder builder{2};
    builder.get_archive().declared_events = [=](std::uint64_t) { return declared; };
    add_late_message(builder);
    CHECK(analyze_and_check(builder).trace.notes.entries.empty());
  }
}

TEST_CASE("identifiers may be sparse, out of order and defined twice") {
  TraceBuilder builder{2};
  const OTF2_StringRef name = builder.get_archive().intern_string("sparse");
  builder.get_archive().extra_definitions.emplace_back([=](OTF2_GlobalDefWriter* writer) {
    for (const OTF2_RegionRef id : {4'000'000'000U, 70'000U, 70'000U}) {
      OTF2_GlobalDefWriter_WriteRegion(writer, id, name, name, 0, OTF2_REGION_ROLE_FUNCTION,
                                       OTF2_PARADIGM_USER, OTF2_REGION_FLAG_NONE, 0, 0, 0);
    }
    const std::uint64_t members[] = {0, 1};
    OTF2_GlobalDefWriter_WriteGroup(writer, 0, 0, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
                                    OTF2_GROUP_FLAG_NONE, 2, members);
  });
  add_late_message(builder);
  builder.get_rank(0)
      .add_records(make_enter_record(4'000'000'000))
      .add_compute(3ms)
      .add_records(make_leave_record(4'000'000'000));
  builder.get_rank(1)
      .add_records(make_enter_record(70'000))
      .add_compute(4ms)
      .add_records(make_leave_record(70'000));

  const AnalyzedTrace analyzed = analyze_and_check(builder);
  CHECK(analyzed.get_exclusive_time("main/sparse") == 7ms);
  CHECK(analyzed.find_paths_ending_in("sparse").size() == 1);
}

TEST_CASE("local definitions map a location's own identifiers") {
  TraceBuilder builder{2};
  const OTF2_RegionRef global_region = builder.get_archive().intern_region("mapped");
  builder.get_archive().local_definitions = [=](OTF2_LocationRef, OTF2_DefWriter* writer) {
    OTF2_IdMap* map = OTF2_IdMap_Create(OTF2_ID_MAP_SPARSE, 1);
    OTF2_IdMap_AddIdPair(map, 900, global_region);
    OTF2_DefWriter_WriteMappingTable(writer, OTF2_MAPPING_REGION, map);
    OTF2_IdMap_Free(map);
  };
  add_late_message(builder);
  builder.get_rank(1)
      .add_records(make_enter_record(900))
      .add_compute(4ms)
      .add_records(make_leave_record(900));

  CHECK(analyze_and_check(builder).get_exclusive_time("main/mapped") == 4ms);
}

TEST_CASE("local definition files may be missing, and stray event files present") {
  TraceBuilder builder{2};
  add_late_message(builder);
  const auto directory = builder.write_archive().parent_path() / "traces";
  remove(directory / "0.def");
  remove(directory / "1.def");
  copy(directory / "0.evt", directory / "7.evt");

  CHECK(analyze_and_check(builder).trace.locations.size() == 2);
}

TEST_CASE("the anchor may have any name, or be given by its directory") {
  TraceBuilder builder{2};
  add_late_message(builder);
  const auto directory = builder.write_archive().parent_path();
  for (const std::string extension : {"", ".def", ".otf2"})
    rename(directory / ("traces" + extension), directory / ("my run" + extension));

  CHECK(AnalyzedTrace{directory}.get_lost_time("late-sender") == TimeByRank{0ms, 20ms});
  CHECK(AnalyzedTrace{directory / "my run.otf2"}.get_lost_time("late-sender") ==
        TimeByRank{0ms, 20ms});
}

TEST_CASE("MPI routines are known by name, whatever their paradigm") {
  TraceBuilder builder{2, {.main = false, .init_and_finalize = false}};
  for (const char* name : {"MPI_Send", "MPI_Recv"})
    builder.get_archive().add_region({name, OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_USER});
  add_late_message(builder);

  CHECK(analyze_and_check(builder).get_lost_time_by_path("late-sender") ==
        TimeByPath{{"MPI_Recv", 20ms}});
}

TEST_CASE("mangled names are demangled") {
  TraceBuilder builder{1};
  builder.get_rank(0).add_compute("_ZN4Grid5relaxEi", 2ms);
  CHECK(AnalyzedTrace{builder}.get_exclusive_time("main/Grid::relax(int)") == 2ms);
}

TEST_CASE("a region that is never left ends with its caller") {
  TraceBuilder builder{2};
  builder.get_rank(1)
      .enter_region("outer")
      .add_records(make_enter_record(builder.get_archive().intern_region("forgotten")))
      .leave_region();
  add_late_message(builder);

  const AnalyzedTrace analyzed = analyze_and_check(builder);
  CHECK(analyzed.get_lost_time_by_path("late-sender") == TimeByPath{{"main/MPI_Recv", 20ms}});
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::region_never_left) +
            analyzed.get_anomaly_count(model::TraceAnomaly::leave_out_of_order) >=
        1);
}

TEST_CASE("regions that are open at a location's end are closed there") {
  TraceBuilder builder{2, {.init_and_finalize = false}};
  add_late_message(builder);
  builder.get_rank(1)
      .enter_region("last")
      .add_compute(5ms)
      .add_compute("inner", 1ms)
      .stop_recording();

  const AnalyzedTrace analyzed = analyze_and_check(builder);
  CHECK(analyzed.get_exclusive_time("main/last") == 5ms);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::region_never_left) == 2);
}

TEST_CASE("a leave with no enter changes nothing") {
  TraceBuilder builder{2};
  builder.get_rank(1).add_records(
      make_leave_record(builder.get_archive().intern_region("never entered")));
  add_late_message(builder);

  const AnalyzedTrace analyzed = analyze_and_check(builder);
  CHECK(analyzed.get_lost_time_by_path("late-sender") == TimeByPath{{"main/MPI_Recv", 20ms}});
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::leave_out_of_order) == 1);
}

TEST_CASE("records that name nothing defined are counted") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_records(make_enter_record(12345)).add_records(make_leave_record(12345));
  for (const auto& [peer, comm] : {std::pair{1U, 999U}, std::pair{55U, ArchiveWriter::world}}) {
    builder.get_rank(0)
        .enter_region("MPI_Send")
        .add_records([peer = peer, comm = comm](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
          OTF2_EvtWriter_MpiSend(writer, nullptr, time, peer, comm, 0, 8);
        })
        .leave_region();
  }
  add_late_message(builder);

  CHECK(analyze_and_check(builder).get_anomaly_count(model::TraceAnomaly::undefined_reference) >=
        3);
}

TEST_CASE("unmatched messages and collectives are counted, and the rest is analysed") {
  TraceBuilder builder{2};
  add_late_message(builder);
  builder.get_rank(0).add_send(1, {.tag = 5}).add_send(1, {.tag = 6});
  builder.get_rank(1)
      .add_receive(0, {.tag = 7})
      .add_barrier({.comm = builder.add_communicator({0, 1})});

  const AnalyzedTrace analyzed = analyze_and_check(builder);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::unmatched_send) == 2);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::unmatched_receive) == 1);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::incomplete_collective) == 1);
}

TEST_CASE("missing completion records are inferred from the open requests") {
  TraceBuilder builder{2, {.completion_records = false}};
  for (int step = 0; step < 2; ++step) {
    builder.get_rank(0).add_compute("fill", 10ms).add_isend(1).add_waitall();
    builder.get_rank(1).add_irecv(0).add_waitall();
  }
  const AnalyzedTrace analyzed = analyze_and_check(builder);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::inferred_completion) >= 2);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::unmatched_send) == 0);
}

TEST_CASE("a request identifier may be used again") {
  TraceBuilder builder{2};
  for (int step = 0; step < 2; ++step) {
    builder.get_rank(0).add_compute("fill", 10ms).add_send(1);
    builder.get_rank(1)
        .enter_region("MPI_Irecv")
        .add_records([](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
          OTF2_EvtWriter_MpiIrecvRequest(writer, nullptr, time, 0x7ffc1234);
        })
        .leave_region();
    builder.get_rank(1)
        .enter_region("MPI_Wait")
        .add_compute(10ms + 2us)
        .add_records([](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
          OTF2_EvtWriter_MpiIrecv(writer, nullptr, time, 0, ArchiveWriter::world, 0, 8, 0x7ffc1234);
        })
        .leave_region();
  }
  CHECK(analyze_and_check(builder).trace.notes.entries.empty());
}

TEST_CASE("time in a call that holds no records is unexplained, not zero") {
  TraceBuilder builder{2};
  add_late_message(builder);
  for (const int rank : {0, 1})
    builder.get_rank(rank).add_compute("MPI_Sendrecv", 30ms).add_compute("MPI_Iallreduce", 1us);

  CHECK(analyze_and_check(builder).get_anomaly_count(model::TraceAnomaly::unexplained_time) > 0);
}

TEST_CASE("accelerator and metric locations are counted, and are no ranks") {
  TraceBuilder builder{2};
  add_late_message(builder);
  builder.get_thread(0, 1).type = OTF2_LOCATION_TYPE_ACCELERATOR_STREAM;
  builder.get_thread(0, 1)
      .add_compute("kernel", 5ms)
      .add_records([](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
        OTF2_EvtWriter_RmaPut(writer, nullptr, time, 0, 0, 4096, 1);
        OTF2_EvtWriter_RmaOpCompleteBlocking(writer, nullptr, time, 0, 1);
      });
  builder.get_thread(1, 1).type = OTF2_LOCATION_TYPE_METRIC;

  const AnalyzedTrace analyzed = analyze_and_check(builder);
  CHECK(analyzed.trace.ranks.size() == 2);
  CHECK(analyzed.trace.locations.size() == 4);
  CHECK(analyzed.profile.total_working_time ==
        2 * std::ranges::max(analyzed.profile.working_spans, {}, &analysis::TimeSpan::get_length)
                .get_length());
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::other_locations) == 2);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::missing_location) == 0);
}

TEST_CASE("OpenMP regions with no fork or team records give a profile") {
  TraceBuilder builder{1, {.mpi = false}};
  for (const int thread : {0, 1}) {
    builder.get_thread(0, thread)
        .enter_region("!$omp parallel @main.c:10")
        .add_compute("work", 5ms)
        .add_compute("!$omp barrier @main.c:12", 1ms)
        .leave_region();
  }
  CHECK(AnalyzedTrace{builder}.get_exclusive_time("main/!$omp parallel @main.c:10/work").time >=
        5ms);
}

TEST_CASE("the run spans its events, whatever range is declared") {
  TraceBuilder builder{2};
  for (const int rank : {0, 1})
    builder.get_rank(rank).clock = [](OTF2_TimeStamp time) { return time + (1UL << 62); };
  add_late_message(builder);

  CHECK(analyze_and_check(builder).profile.duration == builder.get_duration().count());
}

TEST_CASE("a timestamp that has wrapped round does not stretch the run") {
  TraceBuilder builder{2};
  add_late_message(builder);
  builder.get_rank(1)
      .add_synchronizing_call("MPI_Comm_dup")
      .add_records([main = builder.get_archive().intern_region("main")](OTF2_EvtWriter* writer,
                                                                        OTF2_TimeStamp) {
        OTF2_EvtWriter_Leave(writer, nullptr, ~OTF2_TimeStamp{1000}, main);
      })
      .stop_recording();
  builder.get_rank(0).add_synchronizing_call("MPI_Comm_dup");

  const AnalyzedTrace analyzed = analyze_and_check(builder);
  CHECK(ApproximateTime{Duration{analyzed.profile.duration}} == 20ms);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::time_runs_backwards) == 1);
}

TEST_CASE("a run of many hours keeps every nanosecond") {
  TraceBuilder builder{2};
  for (const int rank : {0, 1}) builder.get_rank(rank).add_compute("long", 30h + 1ns);
  add_late_message(builder);

  CHECK(analyze_and_check(builder).get_exclusive_time("main/long").time == 60h + 2ns);
}

TEST_CASE("nothing is counted while measurement is off") {
  TraceBuilder builder{2};
  for (const int rank : {0, 1}) {
    builder.get_rank(rank)
        .add_records(make_measurement_record(OTF2_MEASUREMENT_OFF))
        .add_compute(50ms)
        .add_records(make_measurement_record(OTF2_MEASUREMENT_ON));
  }
  add_late_message(builder);

  const AnalyzedTrace analyzed = analyze_and_check(builder);
  CHECK(analyzed.get_exclusive_time("main") == 0ms);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::measurement_off) == 2);
}

TEST_CASE("a buffer flush, and the wait that it causes, are booked to measurement") {
  TraceBuilder builder{2};
  builder.get_rank(0).enter_region("fill").add_compute(5ms).add_records(
      [](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
        OTF2_EvtWriter_BufferFlush(writer, nullptr, time, time + Duration{20ms}.count());
      });
  builder.get_rank(0).add_compute(20ms).leave_region().add_send(1);
  builder.get_rank(1).add_compute("fill", 5ms).add_receive(0);

  const AnalyzedTrace analyzed = analyze_and_check(builder);
  CHECK(analyzed.get_exclusive_time("main/fill") == 10ms);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::buffer_flush) == 1);
  Duration measurement_cost{};
  for (const analysis::DelayCost& delay_cost : analyzed.compute_delay_costs()) {
    if (analyzed.trace.get_region(delay_cost.path).role == model::Role::measurement)
      measurement_cost += Duration{delay_cost.cost};
  }
  CHECK(ApproximateTime{measurement_cost} == 20ms);
}

TEST_CASE("samples alone give a profile") {
  TraceBuilder builder{2, {.main = false, .init_and_finalize = false}};
  builder.get_archive().extra_definitions.emplace_back(
      [main = builder.get_archive().intern_region("main"),
       solve = builder.get_archive().intern_region("solve")](OTF2_GlobalDefWriter* writer) {
        OTF2_GlobalDefWriter_WriteInterruptGenerator(
            writer, 0, 0, OTF2_INTERRUPT_GENERATOR_MODE_TIME, OTF2_BASE_DECIMAL, -3, 1);
        OTF2_GlobalDefWriter_WriteCallingContext(
            writer, 0, main, OTF2_UNDEFINED_SOURCE_CODE_LOCATION, OTF2_UNDEFINED_CALLING_CONTEXT);
        OTF2_GlobalDefWriter_WriteCallingContext(writer, 1, solve,
                                                 OTF2_UNDEFINED_SOURCE_CODE_LOCATION, 0);
      });
  for (const int rank : {0, 1}) {
    for (int sample = 0; sample < 50; ++sample) {
      const bool is_solving = sample >= 5 && sample < 15 + 20 * rank;
      builder.get_rank(rank).add_compute(1ms).add_records(
          [=](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
            OTF2_EvtWriter_CallingContextSample(writer, nullptr, time, is_solving ? 1 : 0, 2, 0);
          });
    }
  }
  const AnalyzedTrace analyzed{builder};
  CHECK(analyzed.get_exclusive_time("main/solve") == 40ms);
  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::sampled_only) > 0);
}

TEST_CASE("counter readings are kept by location") {
  TraceBuilder builder{2};
  builder.get_archive().extra_definitions.emplace_back(
      [name = builder.get_archive().intern_string("PAPI_TOT_INS")](OTF2_GlobalDefWriter* writer) {
        const OTF2_MetricMemberRef member = 0;
        OTF2_GlobalDefWriter_WriteMetricMember(writer, member, name, 0, OTF2_METRIC_TYPE_PAPI,
                                               OTF2_METRIC_ACCUMULATED_START, OTF2_TYPE_UINT64,
                                               OTF2_BASE_DECIMAL, 0, 0);
        OTF2_GlobalDefWriter_WriteMetricClass(writer, 0, 1, &member, OTF2_METRIC_SYNCHRONOUS_STRICT,
                                              OTF2_RECORDER_KIND_CPU);
      });
  const auto make_counter_record = [](std::uint64_t count) {
    return [=](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
      const OTF2_Type type = OTF2_TYPE_UINT64;
      const OTF2_MetricValue value{.unsigned_int = count};
      OTF2_EvtWriter_Metric(writer, nullptr, time, 0, 1, &type, &value);
    };
  };
  builder.get_rank(0).add_records(make_counter_record(100));
  add_late_message(builder);
  builder.get_rank(0).add_records(make_counter_record(900));

  const AnalyzedTrace analyzed = analyze_and_check(builder);
  REQUIRE(analyzed.trace.counters.size() == 1);
  CHECK(analyzed.trace.counters[0].name == "PAPI_TOT_INS");
  CHECK(analyzed.trace.counters[0].is_accumulating);
  CHECK(analyzed.trace.locations[model::LocationId{0}].counters.at(0).back().value == 900);
}
