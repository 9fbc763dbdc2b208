#include "tests/support/analyzed_trace.h"

using namespace kappa;
using namespace kappa::analysis;

TEST_CASE("a wait is charged to its partner's extra work") {
  TraceBuilder builder{2};
  builder.get_rank(0)
      .add_compute("same", 50ms)
      .add_compute("fill", 25ms)
      .add_compute("extra", 5ms)
      .add_send(1);
  builder.get_rank(1).add_compute("same", 50ms).add_compute("fill", 10ms).add_receive(0);

  CHECK(AnalyzedTrace{builder}.get_delay_costs_by_cause("late-sender") ==
        TimeByPath{{"main/fill on 0", 15ms}, {"main/extra on 0", 5ms}});
}

TEST_CASE("a delay cost propagates through ranks that were themselves waiting") {
  TraceBuilder builder{4};
  builder.get_rank(0).add_compute("prepare", 30ms).add_send(1);
  builder.get_rank(1).add_receive(0).add_send(2);
  builder.get_rank(2).add_receive(1).add_compute("own", 10ms).add_send(3);
  builder.get_rank(3).add_receive(2);

  CHECK(AnalyzedTrace{builder}.get_delay_costs_by_cause("late-sender") ==
        TimeByPath{{"main/prepare on 0", 90ms}, {"main/own on 2", 10ms}});
}

TEST_CASE("work from before the last synchronisation is not a cause") {
  TraceBuilder builder{2};
  builder.get_rank(0)
      .add_compute("early", 40ms)
      .add_barrier()
      .add_compute("late", 10ms)
      .add_send(1);
  builder.get_rank(1).add_barrier().add_receive(0);

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_delay_costs_by_cause("wait-at-barrier") ==
        TimeByPath{{"main/early on 0", 40ms}});
  CHECK(analysis.get_delay_costs_by_cause("late-sender") == TimeByPath{{"main/late on 0", 10ms}});
}

TEST_CASE("a collective that need not synchronise ends a cause's interval where it did") {
  TraceBuilder builder{3};
  OTF2_CollectiveOp operation = OTF2_COLLECTIVE_OP_ALLTOALLV;
  std::string call = "MPI_Alltoallv";
  SUBCASE("MPI_Alltoallv") {}
  SUBCASE("MPI_Comm_dup") {
    operation = OTF2_COLLECTIVE_OP_CREATE_HANDLE;
    call = "MPI_Comm_dup";
  }
  builder.get_rank(2).add_compute("setup", 300ms);
  for (const int rank : {0, 1, 2}) builder.get_rank(rank).add_collective(call, operation);
  builder.get_rank(1).add_compute("solve", 100ms);
  for (const int rank : {0, 1, 2}) builder.get_rank(rank).add_bcast(1);

  CHECK(AnalyzedTrace{builder}.get_delay_costs_by_cause("late-broadcast") ==
        TimeByPath{{"main/solve on 1", 200ms}});
}

TEST_CASE("an MPI wait is traced to the thread that delayed its partner") {
  TraceBuilder builder{2};
  for (const int rank : {0, 1}) {
    builder.get_rank(rank).add_parallel(2, [=](ThreadBuilder& thread, int thread_number) {
      thread.add_compute("rows", rank == 0 && thread_number == 1 ? 40ms : 10ms);
    });
    builder.get_rank(rank).add_allreduce();
  }
  CHECK(AnalyzedTrace{builder}.get_delay_costs_by_cause("wait-at-nxn") ==
        TimeByPath{{"main/!$omp parallel @main.c:10/rows on 1", 30ms}});
}
