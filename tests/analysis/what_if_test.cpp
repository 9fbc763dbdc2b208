// Each prediction is compared with a synthetic trace of the edited program.
#include "model/parameters.h"
#include "tests/support/analyzed_trace.h"

using namespace kappa;
using namespace kappa::analysis;

namespace {

using Program = std::function<void(TraceBuilder& builder, bool is_edited)>;

void check_prediction(int ranks, const Program& build_program, const std::string& region, Edit edit,
                      Duration expected) {
  TraceBuilder before{ranks};
  TraceBuilder after{ranks};
  build_program(before, false);
  build_program(after, true);
  REQUIRE(ApproximateTime{before.get_duration() - after.get_duration()} == expected);
  const AnalyzedTrace analysis{before};
  edit.paths = analysis.find_paths_ending_in(region);
  const Prediction prediction = analysis.predict_scenario({edit});
  CHECK(prediction.is_known);
  CHECK(ApproximateTime{Duration{prediction.gain}} == expected);
}

}  // namespace

TEST_CASE("balancing gains the difference between the slowest and the mean") {
  const Program build_program = [](TraceBuilder& builder, bool is_edited) {
    for (int rank = 0; rank < 4; ++rank) {
      for (int step = 0; step < 3; ++step)
        builder.get_rank(rank)
            .add_compute("solve", is_edited ? 25ms : 10ms * (rank + 1))
            .add_allreduce();
    }
  };
  check_prediction(4, build_program, "solve", {Edit::Kind::balance}, 45ms);
}

TEST_CASE("a gain ends where the next rank would block") {
  const Program build_program = [](TraceBuilder& builder, bool is_edited) {
    builder.get_rank(0).add_compute("slow", is_edited ? 10ms : 40ms).add_barrier();
    builder.get_rank(1).add_compute("other", 35ms).add_barrier();
  };
  check_prediction(2, build_program, "slow", {Edit::Kind::scale, {}, 0.25}, 5ms);
}

TEST_CASE("a gain across a scan ends where another lower rank becomes the latest") {
  const Program build_program = [](TraceBuilder& builder, bool is_edited) {
    builder.get_rank(0).add_compute("other", 35ms).add_scan();
    builder.get_rank(1).add_compute("slow", is_edited ? 10ms : 40ms).add_scan();
    builder.get_rank(2).add_scan();
    builder.get_rank(3).add_scan().add_compute("rest", 50ms);
  };
  check_prediction(4, build_program, "slow", {Edit::Kind::scale, {}, 0.25}, 5ms);
}

TEST_CASE("removing a large wait off the critical path gains nothing") {
  const Program build_program = [](TraceBuilder& builder, bool is_edited) {
    builder.get_rank(0).add_compute("fill", is_edited ? 0ms : 40ms).add_send(1);
    builder.get_rank(1).add_receive(0);
    builder.get_rank(2).add_compute("long", 100ms);
  };
  check_prediction(3, build_program, "fill", {Edit::Kind::scale, {}, 0}, 0ms);
}

TEST_CASE("a small send does not come to wait for a receive that it never needed") {
  const Program build_program = [](TraceBuilder& builder, bool is_edited) {
    builder.get_rank(0)
        .add_compute("fill", is_edited ? 10ms : 40ms)
        .add_send(1)
        .add_compute("rest", 50ms);
    builder.get_rank(1).add_compute("other", 35ms).add_receive(0);
  };
  check_prediction(2, build_program, "fill", {Edit::Kind::scale, {}, 0.25}, 30ms);
}

TEST_CASE("a faster sender comes to wait exactly where the run's eager limit says so") {
  for (const std::uint64_t rendezvous_bytes : {300, 6000, 65536}) {
    for (const std::uint64_t bytes : {rendezvous_bytes - 1, rendezvous_bytes}) {
      for (const bool is_measured : {false, true}) {
        CAPTURE(bytes);
        CAPTURE(is_measured);
        TraceBuilder builder{2, {.rendezvous_bytes = rendezvous_bytes}};
        const MpiArguments message{.bytes = bytes};
        if (is_measured) {
          OTF2_Archive_SetProperty(builder.get_archive().get_handle(),
                                   model::eager_limit_within_node_property,
                                   std::to_string(rendezvous_bytes - 1).c_str(), true);
        } else {  // a late receiver shows the protocol
          builder.get_rank(0).add_send(1, message).add_barrier();
          builder.get_rank(1).add_compute(1ms).add_receive(0, message).add_barrier();
        }
        builder.get_rank(0).add_compute("produce", 40ms).add_send(1, message).add_compute(30ms);
        builder.get_rank(1).add_compute(35ms).add_receive(0, message);

        const AnalyzedTrace analysis{builder};
        const Edit edit{Edit::Kind::scale, analysis.find_paths_ending_in("produce"), 0.25};
        CHECK(ApproximateTime{Duration{analysis.predict_scenario({edit}).gain}} ==
              (bytes < rendezvous_bytes ? 30ms : 5ms));
      }
    }
  }
}

TEST_CASE("a small send that is completed together with a receive does not lower the eager limit") {
  TraceBuilder builder{2};
  for (int iteration = 0; iteration < 10; ++iteration) {
    builder.get_rank(0).add_irecv(1).add_isend(1).add_waitall().add_sendrecv(1, 1);
    builder.get_rank(1)
        .add_compute(1ms)
        .add_irecv(0)
        .add_isend(0)
        .add_waitall()
        .add_compute(1ms)
        .add_sendrecv(0, 0);
  }
  CHECK(AnalyzedTrace{builder}.trace.eager_limits.within_node >= 8);
}

TEST_CASE("a send moved before other work gains the overlap") {
  const Program build_program = [](TraceBuilder& builder, bool is_edited) {
    builder.get_rank(0).add_compute("fill", 10ms);
    if (is_edited) builder.get_rank(0).add_send(1);
    builder.get_rank(0).add_compute("smooth", 30ms);
    if (!is_edited) builder.get_rank(0).add_send(1);
    builder.get_rank(1).add_receive(0).add_compute("use", 20ms);
  };
  check_prediction(2, build_program, "MPI_Send",
                   {.kind = Edit::Kind::start_earlier, .crossing = {{"smooth"}}}, 20ms);
}

TEST_CASE("sends that are started in a loop no longer queue behind a late receiver") {
  const Program build_program = [](TraceBuilder& builder, bool is_edited) {
    const MpiArguments large_message{0, 1 << 20};
    if (is_edited) {
      builder.get_rank(0).add_isend(1, large_message).add_isend(2, large_message).add_waitall();
    } else {
      builder.get_rank(0).add_ssend(1, large_message).add_ssend(2, large_message);
    }
    builder.get_rank(1).add_compute("late", 30ms).add_receive(0, large_message);
    builder.get_rank(2).add_receive(0, large_message).add_compute("use", 20ms);
  };
  check_prediction(3, build_program, "MPI_Ssend",
                   {.kind = Edit::Kind::finish_later, .crossing = {.includes_own_loop = true}},
                   20ms);
}

TEST_CASE("a receive completed after other work gains the overlap") {
  const Program build_program = [](TraceBuilder& builder, bool is_edited) {
    builder.get_rank(0).add_compute("fill", 30ms).add_send(1);
    if (is_edited) {
      builder.get_rank(1).add_irecv(0).add_compute("interior", 20ms).add_wait(0);
    } else {
      builder.get_rank(1).add_receive(0).add_compute("interior", 20ms);
    }
    builder.get_rank(1).add_compute("border", 5ms);
  };
  check_prediction(2, build_program, "MPI_Recv",
                   {.kind = Edit::Kind::finish_later, .crossing = {{"interior"}}}, 20ms);
}

TEST_CASE("dropping a barrier lets opposite imbalances cancel") {
  const Program build_program = [](TraceBuilder& builder, bool is_edited) {
    for (const int rank : {0, 1}) {
      builder.get_rank(rank).add_compute("first", 10ms + rank * 20ms);
      if (!is_edited) builder.get_rank(rank).add_barrier();
      builder.get_rank(rank).add_compute("second", 30ms - rank * 20ms);
    }
  };
  check_prediction(2, build_program, "MPI_Barrier", {Edit::Kind::drop_wait}, 20ms);
}

TEST_CASE("balancing the threads of a parallel region shortens it") {
  const Program build_program = [](TraceBuilder& builder, bool is_edited) {
    builder.get_rank(0).add_parallel(4, [=](ThreadBuilder& thread, int thread_number) {
      thread.add_compute("rows", is_edited ? 25ms : 10ms * (thread_number + 1));
    });
  };
  check_prediction(1, build_program, "rows", {Edit::Kind::balance}, 15ms);
}

TEST_CASE("a free network gains the transfers on the critical path") {
  TraceBuilder builder{2, {.call_cost = 1ms, .init_and_finalize = false}};
  for (int step = 0; step < 5; ++step) {
    builder.get_rank(0).add_compute("work", 10ms).add_send(1).add_receive(1);
    builder.get_rank(1).add_receive(0).add_compute("work", 10ms).add_send(0);
  }
  CHECK(ApproximateTime{
            Duration{AnalyzedTrace{builder}.predict_scenario({{Edit::Kind::free_network}}).gain}} ==
        builder.get_duration() - 100ms);
}

TEST_CASE("an early receive does not free a large send until its rank enters MPI") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_send(1, {.bytes = 1 << 20}).add_compute("rest", 30ms);
  builder.get_rank(1).add_compute("work", 30ms).add_receive(0);

  const AnalyzedTrace analysis{builder};
  const Edit edit{.kind = Edit::Kind::start_earlier,
                  .paths = analysis.find_paths_ending_in("MPI_Recv"),
                  .crossing = {{"work"}}};
  CHECK(ApproximateTime{Duration{analysis.predict_scenario({edit}).gain}} == 0ms);
}
