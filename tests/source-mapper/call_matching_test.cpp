#include "tests/source-mapper/mapped_trace.h"

using namespace kappa;
using namespace kappa::source_mapper;

namespace {

/// main() holds `body`, whose first line is line 5.
Files make_program(const std::string& body) {
  return {{"main.c",
           "#include <mpi.h>\n#define RECV(from, tag, comm) MPI_Recv(&x, 1, MPI_DOUBLE, from, tag, "
           "comm, MPI_STATUS_IGNORE)\n"
           "int main(int argc, char **argv) { double x; int rank; MPI_Comm world = MPI_COMM_WORLD, "
           "other;\n"
           "MPI_Init(0, 0); MPI_Comm_rank(world, &rank); MPI_Comm_dup(world, &other);\n" +
               body + "\nMPI_Finalize(); }\n"}};
}

/// Two receives, of which the run may make either any number of times.
Files make_two_receives(const std::string& first_envelope, const std::string& second_envelope) {
  return make_program("while (argc--) if (argv[argc]) RECV(" + first_envelope + ");\nelse RECV(" +
                      second_envelope + ");");
}

}  // namespace

TEST_SUITE("calls" * doctest::skip(is_clang_disabled)) {
  TEST_CASE("two calls that differ only in tag") {
    TraceBuilder builder{2};
    builder.get_rank(0).add_send(1, {.tag = 8}).add_send(1, {.tag = 8}).add_send(1, {.tag = 7});
    builder.get_rank(1)
        .add_receive(0, {.tag = 8})
        .add_receive(0, {.tag = 8})
        .add_receive(0, {.tag = 7});
    CHECK(MappedTrace{builder, make_two_receives("0, 7, world", "0, 8, world")}.format_lines(
              "MPI_Recv") == "main.c:6 main.c:6 main.c:5");
  }

  TEST_CASE("two calls that differ only in communicator") {
    TraceBuilder builder{2};
    const MpiArguments duplicate_communicator{.comm = builder.add_communicator({0, 1})};
    builder.get_rank(0).add_send(1, duplicate_communicator).add_send(1);
    builder.get_rank(1).add_receive(0, duplicate_communicator).add_receive(0);
    CHECK(MappedTrace{builder, make_two_receives("0, 0, world", "0, 0, other")}.format_lines(
              "MPI_Recv") == "main.c:6 main.c:5");
  }

  TEST_CASE("two calls that differ only in peer") {
    TraceBuilder builder{3};
    builder.get_rank(0).add_send(1);
    builder.get_rank(2).add_send(1);
    builder.get_rank(1).add_receive(2).add_receive(0);
    CHECK(MappedTrace{builder, make_two_receives("rank - 1, 0, world", "(rank + 1) % 3, 0, world")}
              .format_lines("MPI_Recv") == "main.c:6 main.c:5");
  }

  TEST_CASE("two calls that differ only in order") {
    TraceBuilder builder{2};
    for (int i = 0; i < 4; ++i) {
      builder.get_rank(0).add_send(1);
      builder.get_rank(1).add_receive(0);
    }
    CHECK(MappedTrace{builder,
                      make_program("while (argc--) { RECV(0, 0, world);\nRECV(0, 0, world); }")}
              .format_lines("MPI_Recv") == "main.c:5 main.c:6 main.c:5 main.c:6");
    CHECK(MappedTrace{
              builder,
              make_program("for (int i = 0; i < 3; i++) RECV(0, 0, world);\nfor (int i = 0; i < "
                           "argc; i++) RECV(0, 0, world);")}
              .format_lines("MPI_Recv") == "main.c:5 main.c:5 main.c:5 main.c:6");
    SUBCASE("indistinguishable calls are listed as candidates") {
      CHECK(MappedTrace{builder, make_two_receives("0, 0, world", "0, 0, world")}
                .format_lines("MPI_Recv")
                .starts_with("main.c:5|6 "));
    }
  }

  TEST_CASE("a condition on the rank decides") {
    TraceBuilder builder{2};
    for (int rank : {0, 1}) builder.get_rank(rank).add_barrier();
    MappedTrace mapped{builder,
                       make_program("if (!rank) MPI_Barrier(world);\nelse MPI_Barrier(world);")};
    CHECK(mapped.format_lines("MPI_Barrier", 0) == "main.c:5");
    CHECK(mapped.format_lines("MPI_Barrier", 1) == "main.c:6");
  }

  TEST_CASE("a source location has the call's buffer, loops and branches") {
    TraceBuilder builder{2};
    builder.get_rank(0).add_send(1);
    builder.get_rank(1).add_receive(0);
    MappedTrace mapped{builder,
                       make_program("while (argc--)\nif (rank == 0)\nfor (;;)\n  MPI_Send(&x, 1, "
                                    "MPI_DOUBLE,\n1, 0, world);")};
    const model::CallPathId send = mapped.get_visits("MPI_Send", 0).at(0);
    const SourceLocation source_location = mapped.sources.find_source_location(send).value();
    CHECK(std::tuple{source_location.line, source_location.column, source_location.buffer,
                     source_location.function} == std::tuple{8, 3, "&x", "main"});
    CHECK(source_location.certainty == Certainty::matched);
    CHECK(source_location.loop_lines == std::vector{5, 7});
    CHECK(source_location.branch_lines == std::vector{6});
    CHECK(mapped.sources.find_loop_location(send)->line == 5);
  }

  TEST_CASE(
      "calls are followed into wrappers, headers, templates and overloads that the trace does not "
      "show") {
    TraceBuilder builder{2, {.main = false}};
    builder.get_rank(1).enter_region("main @main.cpp:3");
    builder.get_rank(0).add_send(1, {.tag = 2}).add_send(1, {.tag = 1}).add_send(1, {.tag = 3});
    builder.get_rank(1)
        .enter_region("ns::Halo<double>::pull(int) @include/halo.hpp:5")
        .add_receive(0, {.tag = 2})
        .add_receive(0, {.tag = 1})
        .leave_region()
        .add_receive(0, {.tag = 3});
    MappedTrace mapped{
        builder,
        {{"include/halo.hpp", R"(#include <mpi.h>
namespace ns {
inline void get(double* v, int tag) { MPI_Recv(v, 1, MPI_DOUBLE, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }
inline void get(long* v, int tag) { MPI_Recv(v, 1, MPI_LONG, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }
template <class T> struct Halo { T v; long n; void pull(int k) { while (k--) k % 2 ? get(&v, 1) : get(&n, 2); } };
})"},
         {"src/last.cpp",
          "#include <mpi.h>\nvoid last(double* v) {\nMPI_Recv(v, 1, MPI_DOUBLE, 0, 3, "
          "MPI_COMM_WORLD, MPI_STATUS_IGNORE); }"},
         {"src/main.cpp",
          "#include <halo.hpp>\nvoid last(double*);\nint main() { ns::Halo<double> "
          "h;\nh.pull(2); last(&h.v); }"}}};
    CHECK(mapped.format_lines("MPI_Recv") ==
          "include/halo.hpp:4 include/halo.hpp:3 src/last.cpp:3");
    CHECK(mapped.find_note("source-errors").empty());
  }

  TEST_CASE("a function's source location is the call to it") {
    TraceBuilder builder{1};
    builder.get_rank(0).add_compute("work @main.c:1", 1ms).add_compute("work @main.c:1", 1ms);
    CHECK(MappedTrace{builder,
                      {{"main.c", "void work(void) {}\nint main(void) {\nwork();\nwork(); }"}}}
              .format_lines("work", 0) == "main.c:3 main.c:4");
  }

  TEST_CASE("a barrier that follows its loop, and has its line, is that loop's") {
    TraceBuilder builder{1, {.init_and_finalize = false}};
    builder.get_rank(0).add_parallel(
        2, [](ThreadBuilder& thread, int) { thread.add_implicit_barrier(4); }, 2);
    MappedTrace mapped{
        builder,
        {{"main.c",
          "int main(void) { int a[9];\n#pragma omp parallel\n{\n#pragma omp for\nfor "
          "(int i = 0; i < 9; i++) a[i] = 0;\n} }"}}};
    CHECK(mapped.format_lines("!$omp implicit barrier", 0) == "main.c:4 main.c:2");
  }

  TEST_CASE("barriers with no line are resolved against the directives") {
    TraceBuilder builder{1, {.init_and_finalize = false}};
    builder.get_rank(0).add_parallel(
        2,
        [](ThreadBuilder& thread, int) {
          thread.add_compute("!$omp barrier @main.c:0", 1ms)
              .add_compute("!$omp barrier @main.c:0", 1ms);
        },
        2);
    MappedTrace mapped{builder, {{"main.c", R"(int main(void) { int a[9];
#pragma omp parallel
{
#pragma omp for schedule(static, 2) firstprivate(a)
for (int i = 0; i < 9; i++) a[i] = 0;
#pragma omp barrier
#pragma omp for
for (int i = 0; i < 9; i++) a[i] = 1;
} })"}}};
    CHECK(mapped.format_lines("!$omp barrier", 0) == "main.c:4 main.c:6");
    const auto barriers = mapped.get_visits("!$omp barrier", 0);
    CHECK(mapped.sources.is_implicit_barrier(barriers.at(0)));
    CHECK_FALSE(mapped.sources.is_implicit_barrier(barriers.at(1)));
    const SourceLocation source_location = mapped.sources.find_source_location(barriers[0]).value();
    CHECK(source_location.certainty == Certainty::matched);
    CHECK(source_location.clauses == "schedule(static, 2) firstprivate(a)");
    CHECK(source_location.loop_lines == std::vector{5});
  }
}
