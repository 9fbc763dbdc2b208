#include "tests/support/analyzed_trace.h"

using namespace kappa;
using namespace kappa::analysis;

namespace {
constexpr MpiArguments large_message{.bytes = 1 << 20};
}

TEST_CASE("a receive posted before its send waits for the difference") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute("fill", 30ms).add_send(1);
  builder.get_rank(1).add_compute("fill", 10ms).add_receive(0);

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time("late-sender") == TimeByRank{0ms, 20ms});
  CHECK(analysis.trace.event_count == builder.get_event_count());
  CHECK(analysis.trace.notes.entries.empty());
}

TEST_CASE("a send waits for its receive only if it had not returned by then") {
  TraceBuilder builder{4};
  builder.get_rank(0).add_send(3);
  builder.get_rank(1).add_send(3, large_message);
  builder.get_rank(2).add_ssend(3);
  builder.get_rank(3).add_compute(10ms).add_receive(0).add_receive(1).add_compute(5ms).add_receive(
      2);

  CHECK(get_lost_time(builder, "late-receiver") == TimeByRank{0ms, 10ms, 15ms, 0ms});
}

TEST_CASE("receives match in the order of posting, not of completion") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute(10ms).add_send(1).add_compute(20ms).add_send(1);
  builder.get_rank(1)
      .add_irecv(0)
      .add_irecv(0)
      .enter_region("second")
      .add_wait(1)
      .leave_region()
      .enter_region("first")
      .add_wait(0)
      .leave_region();

  CHECK(AnalyzedTrace{builder}.get_lost_time_by_path("late-sender") ==
        TimeByPath{{"main/second/MPI_Wait", 30ms}});
}

TEST_CASE("tags and communicators separate the channels of messages") {
  TraceBuilder builder{2};
  const auto reversed = builder.add_communicator({1, 0});
  builder.get_rank(0)
      .add_send(1, {.tag = 1})
      .add_compute(10ms)
      .add_send(1, {.comm = reversed})
      .add_compute(10ms)
      .add_send(1);
  builder.get_rank(1).add_receive(0).add_receive(0, {.comm = reversed}).add_receive(0, {.tag = 1});

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time("late-sender") == TimeByRank{0ms, 20ms});
  CHECK((analysis.waits[model::LocationId{1}][0].marks & older_message_pending) != 0);
}

TEST_CASE("what is left of a Waitall or Sendrecv after its late sender is a late receiver") {
  TraceBuilder builder{3};
  SUBCASE("Waitall") { builder.get_rank(0).add_isend(2, large_message).add_irecv(1).add_waitall(); }
  SUBCASE("Sendrecv") { builder.get_rank(0).add_sendrecv(2, 1, large_message); }
  builder.get_rank(1).add_compute(10ms).add_send(0);
  builder.get_rank(2).add_compute(35ms).add_receive(0);

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time("late-sender") == TimeByRank{10ms, 0ms, 0ms});
  CHECK(analysis.get_lost_time("late-receiver") == TimeByRank{25ms, 0ms, 0ms});
}

TEST_CASE("Waitany and Waitsome wait for the requests that they complete") {
  TraceBuilder builder{4};
  builder.get_rank(0)
      .add_irecv(1)
      .add_irecv(2)
      .add_irecv(3)
      .complete_requests("MPI_Waitany", {1})
      .complete_requests("MPI_Waitsome", {0, 2});
  builder.get_rank(1).add_compute(25ms).add_send(0);
  builder.get_rank(2).add_compute(10ms).add_send(0);
  builder.get_rank(3).add_compute(15ms).add_send(0);

  CHECK(AnalyzedTrace{builder}.get_lost_time_by_path("late-sender") ==
        TimeByPath{{"main/MPI_Waitany", 10ms}, {"main/MPI_Waitsome", 15ms}});
}

TEST_CASE("a wildcard receive waits for the sender that it got") {
  TraceBuilder builder{3};
  builder.get_rank(0).add_receive(any_source).add_compute(1ms).add_receive(any_source);
  builder.get_rank(1).add_compute(30ms).add_send(0, {.tag = 1});
  builder.get_rank(2).add_compute(10ms).add_send(0, {.tag = 2});

  CHECK(get_lost_time(builder, "late-sender") == TimeByRank{29ms, 0ms, 0ms});
}

TEST_CASE("each rank's MPI_COMM_SELF is its own") {
  TraceBuilder builder{2};
  constexpr MpiArguments self_communicator{.comm = ArchiveWriter::self};
  builder.get_rank(0)
      .add_isend(0, self_communicator)
      .add_receive(0, self_communicator)
      .add_wait(0)
      .add_allreduce(self_communicator);
  builder.get_rank(1)
      .add_compute(10ms)
      .add_isend(1, self_communicator)
      .add_receive(1, self_communicator)
      .add_wait(0)
      .add_allreduce(self_communicator);

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time("late-sender") == TimeByRank{0ms, 0ms});
  CHECK(analysis.get_lost_time("wait-at-nxn") == TimeByRank{0ms, 0ms});
  CHECK(analysis.trace.notes.entries.empty());
}

TEST_CASE("the wait in a probe or a loop of polls is a late sender") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute(4ms).add_send(1);
  std::string call;
  SUBCASE("probe") {
    call = "main/MPI_Probe";
    builder.get_rank(1).add_probe(0).add_receive(0);
  }
  SUBCASE("loop of Iprobe") {
    call = "main/MPI_Iprobe";
    builder.get_rank(1).add_iprobe_loop(0, 2us).add_receive(0);
  }
  SUBCASE("loop of Test") {
    call = "main/MPI_Test";
    builder.get_rank(1).add_irecv(0).add_test_loop(0, 2us);
  }
  CHECK(AnalyzedTrace{builder}.get_lost_time_by_path("late-sender") == TimeByPath{{call, 4ms}});
}

TEST_CASE("slow polls are waiting, whatever their interval") {
  TraceBuilder builder{2, {.call_cost = 1ms}};
  builder.get_rank(0).add_compute(20ms).add_send(1);
  builder.get_rank(1).add_irecv(0).add_test_loop(0, 2ms);

  CHECK(get_lost_time(builder, "late-sender") == TimeByRank{0ms, 10ms});
}

TEST_CASE("work between polls is not waiting") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute(20ms).add_send(1);
  SUBCASE("milliseconds") { builder.get_rank(1).add_irecv(0).add_test_loop(0, 2ms); }
  SUBCASE("microseconds") { builder.get_rank(1).add_irecv(0).add_test_loop(0, 5us); }

  CHECK(get_lost_time(builder, "late-sender") == TimeByRank{0ms, 0ms});
}

TEST_CASE("a sleep between polls is waiting, and computation beside it is not") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute(30ms).add_send(1);
  builder.get_rank(1).add_irecv(0);
  for (int iteration = 0; iteration < 10; ++iteration)
    builder.get_rank(1)
        .add_compute("MPI_Test", 1us)
        .add_compute("update", 1ms)
        .add_compute("usleep", 2ms);
  builder.get_rank(1).complete_requests("MPI_Test", {0});

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time_by_path("late-sender") == TimeByPath{{"main/MPI_Test", 20ms}});
  CHECK(analysis.get_exclusive_time("main/update") == 10ms);
}

TEST_CASE("a sleep after a single poll is no polling loop") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute(30ms).add_send(1);
  builder.get_rank(1)
      .add_irecv(0)
      .add_compute("MPI_Test", 1us)
      .add_compute("usleep", 20ms)
      .add_wait(0);

  CHECK(AnalyzedTrace{builder}.get_lost_time_by_path("late-sender") ==
        TimeByPath{{"main/MPI_Wait", 10ms}});
}

TEST_CASE("a cancelled receive matches no message") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute(20ms).add_send(1);
  builder.get_rank(1).add_irecv(0).cancel_request(0).add_compute(5ms).add_receive(0);

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time_by_path("late-sender") == TimeByPath{{"main/MPI_Recv", 15ms}});
  CHECK(analysis.trace.notes.entries.empty());
}

TEST_CASE("a cancelled send matches no receive") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_isend(1).cancel_request(0).add_compute(20ms).add_send(1);
  builder.get_rank(1).add_compute(5ms).add_receive(0);

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time("late-sender") == TimeByRank{0ms, 15ms});
  CHECK(analysis.trace.notes.entries.empty());
}

TEST_CASE("a call for MPI_PROC_NULL, which has no record, loses nothing") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute("MPI_Recv", 1us).add_compute(10ms).add_send(1);
  builder.get_rank(1).add_receive(0).add_compute("MPI_Send", 1us);

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time("late-sender") == TimeByRank{0ms, 10ms});
  CHECK(analysis.trace.notes.entries.empty());
}

TEST_CASE("peers on an inter-communicator are ranks of the other side") {
  TraceBuilder builder{4};
  const MpiArguments intercommunicator{.comm = builder.add_communicator({0, 1}, {3, 2})};
  builder.get_rank(0).add_compute(10ms).add_send(2, intercommunicator);
  builder.get_rank(2).add_receive(0, intercommunicator);
  builder.get_rank(3).add_compute(30ms).add_send(1, intercommunicator);
  builder.get_rank(1).add_receive(3, intercommunicator);

  CHECK(get_lost_time(builder, "late-sender") == TimeByRank{0ms, 30ms, 10ms, 0ms});
}

TEST_CASE("messages of worker threads belong to their rank") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_parallel(2, [](ThreadBuilder& thread, int thread_number) {
    thread.add_compute(10ms + thread_number * 20ms)
        .add_send(1, {.tag = static_cast<std::uint32_t>(thread_number)});
  });
  builder.get_rank(1).add_parallel(2, [](ThreadBuilder& thread, int thread_number) {
    thread.add_receive(0, {.tag = static_cast<std::uint32_t>(1 - thread_number)});
  });

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.trace.ranks.size() == 2);
  CHECK(analysis.get_lost_time_by_location("late-sender") == TimeByLocation{0ms, 0ms, 30ms, 10ms});
}

TEST_CASE("two threads that send on one channel are matched in time order") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_parallel(2, [](ThreadBuilder& thread, int thread_number) {
    thread.add_compute(30ms - thread_number * 20ms).add_send(1);
  });
  builder.get_rank(1)
      .enter_region("first")
      .add_receive(0)
      .leave_region()
      .enter_region("second")
      .add_receive(0)
      .leave_region();

  CHECK(AnalyzedTrace{builder}.get_lost_time_by_path("late-sender") ==
        TimeByPath{{"main/first/MPI_Recv", 10ms}, {"main/second/MPI_Recv", 20ms}});
}

TEST_CASE("a request can be completed by another thread than the one that started it") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute(20ms).add_send(1);
  builder.get_rank(1).add_irecv(0).add_parallel(2, [](ThreadBuilder& thread, int thread_number) {
    if (thread_number == 0) return;
    thread.enter_region("MPI_Wait")
        .add_compute(20ms)
        .add_records([](OTF2_EvtWriter* out, OTF2_TimeStamp time) {
          OTF2_EvtWriter_MpiIrecv(out, nullptr, time, 0, ArchiveWriter::world, 0, 8, 1);
        });
    thread.leave_region();
  });

  CHECK(AnalyzedTrace{builder}.get_lost_time_by_location("late-sender") ==
        TimeByLocation{0ms, 0ms, 20ms});
}
