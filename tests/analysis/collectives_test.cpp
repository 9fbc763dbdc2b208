#include "tests/support/analyzed_trace.h"

using namespace kappa;
using namespace kappa::analysis;

namespace {

/// Ranks 0 to 3 arrive after 10, 40, 0 and 30 ms.
void add_staggered_calls(TraceBuilder& builder, const std::function<void(ThreadBuilder&)>& call) {
  int rank = 0;
  for (const Duration work : {10ms, 40ms, 0ms, 30ms})
    call(builder.get_rank(rank++).add_compute("work", work));
}

const TimeByRank waits_for_last_rank{30ms, 0ms, 40ms, 10ms};

OTF2_RmaWinRef define_window(TraceBuilder& builder) {
  builder.get_archive().extra_definitions.emplace_back([](OTF2_GlobalDefWriter* out) {
    OTF2_GlobalDefWriter_WriteRmaWin(out, 0, 0, ArchiveWriter::world, OTF2_RMA_WIN_FLAG_NONE);
  });
  return 0;
}

}  // namespace

TEST_CASE("each blocking collective waits for the members that it needs") {
  struct Case {
    std::string call;
    OTF2_CollectiveOp operation;
    std::string kind;
    TimeByRank lost;
  };
  const Case cases[] = {
      {"MPI_Barrier", OTF2_COLLECTIVE_OP_BARRIER, "wait-at-barrier", waits_for_last_rank},
      {"MPI_Allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE, "wait-at-nxn", waits_for_last_rank},
      {"MPI_Allgatherv", OTF2_COLLECTIVE_OP_ALLGATHERV, "wait-at-nxn", waits_for_last_rank},
      {"MPI_Alltoallv", OTF2_COLLECTIVE_OP_ALLTOALLV, "wait-at-nxn", waits_for_last_rank},
      {"MPI_Alltoallw", OTF2_COLLECTIVE_OP_ALLTOALLW, "wait-at-nxn", waits_for_last_rank},
      {"MPI_Reduce_scatter", OTF2_COLLECTIVE_OP_REDUCE_SCATTER, "wait-at-nxn", waits_for_last_rank},
      {"MPI_Bcast", OTF2_COLLECTIVE_OP_BCAST, "late-broadcast", {20ms, 0ms, 30ms, 0ms}},
      {"MPI_Scatter", OTF2_COLLECTIVE_OP_SCATTER, "late-broadcast", {20ms, 0ms, 30ms, 0ms}},
      {"MPI_Reduce", OTF2_COLLECTIVE_OP_REDUCE, "early-reduce", {0ms, 0ms, 0ms, 10ms}},
      {"MPI_Gather", OTF2_COLLECTIVE_OP_GATHER, "early-reduce", {0ms, 0ms, 0ms, 10ms}},
      {"MPI_Scan", OTF2_COLLECTIVE_OP_SCAN, "early-scan", {0ms, 0ms, 40ms, 10ms}},
      {"MPI_Comm_split", OTF2_COLLECTIVE_OP_CREATE_HANDLE, "wait-at-creation", waits_for_last_rank},
  };
  for (const Case& test_case : cases) {
    CAPTURE(test_case.call);
    TraceBuilder builder{4};
    add_staggered_calls(builder, [&](ThreadBuilder& rank) {
      rank.add_collective(test_case.call, test_case.operation, 3);
    });
    CHECK(get_lost_time(builder, test_case.kind) == test_case.lost);
  }
}

TEST_CASE("ranks wait for the last one in MPI_Finalize") {
  TraceBuilder builder{4};
  add_staggered_calls(builder, [](ThreadBuilder&) {});
  CHECK(get_lost_time(builder, "wait-at-finalize") == waits_for_last_rank);
}

TEST_CASE("creating a communicator from one that no record names is unexplained time") {
  TraceBuilder builder{4};
  add_staggered_calls(builder,
                      [](ThreadBuilder& rank) { rank.add_synchronizing_call("MPI_Comm_dup"); });
  CHECK(AnalyzedTrace{builder}.get_anomaly_count(model::TraceAnomaly::unexplained_time) > 0);
}

TEST_CASE("a root is a rank of the communicator") {
  TraceBuilder builder{4};
  const MpiArguments reversed{.comm = builder.add_communicator({3, 2, 1, 0})};
  add_staggered_calls(builder, [&](ThreadBuilder& rank) { rank.add_bcast(0, reversed); });
  CHECK(get_lost_time(builder, "late-broadcast") == TimeByRank{0ms, 0ms, 10ms, 0ms});
}

TEST_CASE("a collective on an inter-communicator waits for the other side") {
  TraceBuilder builder{4};
  const MpiArguments intercommunicator{.comm = builder.add_communicator({0, 1}, {2, 3})};
  add_staggered_calls(builder, [&](ThreadBuilder& rank) { rank.add_allreduce(intercommunicator); });
  CHECK(get_lost_time(builder, "wait-at-nxn") == TimeByRank{20ms, 0ms, 40ms, 10ms});
}

TEST_CASE("a non-blocking collective waits where it is completed") {
  TraceBuilder builder{4};
  add_staggered_calls(builder, [](ThreadBuilder& rank) {
    rank.add_iallreduce().add_compute("overlap", 15ms).add_wait(0);
  });

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time("wait-at-nonblocking-collective") ==
        TimeByRank{15ms, 0ms, 25ms, 0ms});
  CHECK(analysis.get_lost_time("wait-at-nxn") == TimeByRank{0ms, 0ms, 0ms, 0ms});
}

TEST_CASE("a fence waits for the last rank") {
  TraceBuilder builder{4};
  const OTF2_RmaWinRef window = define_window(builder);
  add_staggered_calls(builder, [&](ThreadBuilder& rank) {
    rank.add_synchronizing_call("MPI_Win_fence", {}, [=](OTF2_EvtWriter* out, OTF2_TimeStamp time) {
      OTF2_EvtWriter_RmaCollectiveBegin(out, nullptr, time);
      OTF2_EvtWriter_RmaCollectiveEnd(out, nullptr, time, OTF2_COLLECTIVE_OP_BARRIER,
                                      OTF2_RMA_SYNC_LEVEL_PROCESS, window, OTF2_UNDEFINED_UINT32, 0,
                                      0);
    });
  });
  CHECK(get_lost_time(builder, "rma-fence") == waits_for_last_rank);
}

TEST_CASE("a window lock waits for its holder, unless both share it") {
  OTF2_LockType type = OTF2_LOCK_EXCLUSIVE;
  Duration expected = 25ms;
  SUBCASE("exclusive") {}
  SUBCASE("shared") {
    type = OTF2_LOCK_SHARED;
    expected = 0ms;
  }
  TraceBuilder builder{3};
  const OTF2_RmaWinRef window = define_window(builder);
  const auto add_lock_epoch = [&](ThreadBuilder& rank, Duration acquire_time, Duration hold_time) {
    rank.enter_region("MPI_Win_lock").add_records([=](OTF2_EvtWriter* out, OTF2_TimeStamp time) {
      OTF2_EvtWriter_RmaRequestLock(out, nullptr, time, window, 2, 0, type);
    });
    rank.add_compute(acquire_time)
        .leave_region()
        .add_compute("update", hold_time)
        .enter_region("MPI_Win_unlock");
    rank.add_records([=](OTF2_EvtWriter* out, OTF2_TimeStamp time) {
      OTF2_EvtWriter_RmaReleaseLock(out, nullptr, time, window, 2, 0);
    });
    rank.add_compute(1us).leave_region();
  };
  add_lock_epoch(builder.get_rank(0), 1us, 30ms);
  add_lock_epoch(builder.get_rank(1).add_compute(5ms), 25ms + 10us, 1ms);

  CHECK(get_lost_time(builder, "rma-lock") == TimeByRank{0ms, expected, 0ms});
}

TEST_CASE("collective file I/O waits for the last rank, and its bytes are counted") {
  TraceBuilder builder{4};
  builder.get_archive().extra_definitions.emplace_back([](OTF2_GlobalDefWriter* out) {
    OTF2_GlobalDefWriter_WriteIoRegularFile(out, 0, 0, 0);
    OTF2_GlobalDefWriter_WriteIoHandle(out, 0, 0, 0, 0, OTF2_IO_HANDLE_FLAG_NONE,
                                       ArchiveWriter::world, OTF2_UNDEFINED_IO_HANDLE);
  });
  const auto make_write_records = [](OTF2_IoOperationFlag flags) {
    return [=](OTF2_EvtWriter* out, OTF2_TimeStamp time) {
      OTF2_EvtWriter_IoOperationBegin(out, nullptr, time, 0, OTF2_IO_OPERATION_MODE_WRITE, flags,
                                      1000, 1);
      OTF2_EvtWriter_IoOperationComplete(out, nullptr, time, 0, 1000, 1);
    };
  };
  add_staggered_calls(builder, [&](ThreadBuilder& rank) {
    rank.add_synchronizing_call("MPI_File_write_all", {},
                                make_write_records(OTF2_IO_OPERATION_FLAG_COLLECTIVE));
  });
  builder.get_archive().add_region({"write", OTF2_REGION_ROLE_FILE_IO, OTF2_PARADIGM_NONE});
  builder.get_rank(0)
      .enter_region("write")
      .add_compute(1ms)
      .add_records(make_write_records(OTF2_IO_OPERATION_FLAG_NONE))
      .leave_region();

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time("collective-io-wait") == waits_for_last_rank);
  std::map<std::string, std::uint64_t> bytes;
  for (const ProfileRow& row : analysis.profile.rows)
    bytes[analysis.format_path(row.path)] += row.io_bytes;
  CHECK(bytes["main/MPI_File_write_all"] == 4000);
  CHECK(bytes["main/write"] == 1000);
}
