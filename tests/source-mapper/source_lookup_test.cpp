#include "base/input_error.h"
#include "base/system_files.h"
#include "base/text/function_names.h"
#include "source-mapper/frontend/code_base.h"
#include "tests/source-mapper/mapped_trace.h"

using namespace kappa;
using namespace kappa::source_mapper;

namespace {

const std::string step_source =
    "#include <mpi.h>\nvoid step(void) {\n  MPI_Barrier(MPI_COMM_WORLD);\n}\n";

struct BarrierTraceBuilder : TraceBuilder {
  explicit BarrierTraceBuilder(const std::string& region) : TraceBuilder{2} {
    for (int rank_index : {0, 1})
      get_rank(rank_index).enter_region(region).add_barrier().leave_region();
  }
};

}  // namespace

TEST_CASE("with no source, the location is the trace's, and a note says how to get more") {
  BarrierTraceBuilder builder{"step @step.c:2"};
  MappedTrace mapped{builder, {}};
  CHECK(mapped.format_lines("MPI_Barrier") == "/src/step.c:2?");
  CHECK(mapped.find_note("source-not-found").contains("--source"));
}

TEST_CASE("a Fortran file is shown and not parsed") {
  BarrierTraceBuilder builder{"step_ @step.F90:2"};
  MappedTrace mapped{builder, {{"step.F90", "! one\nsubroutine step\n"}}};
  CHECK(mapped.format_lines("MPI_Barrier") == "step.F90:2?");
  CHECK(mapped.sources.get_text("step.F90") == "! one\nsubroutine step\n");
  CHECK(mapped.find_note("fortran-source").contains("kappa record"));
  CHECK(mapped.find_note("source-errors").empty());
}

TEST_CASE("a missing directory is a usage error") {
  const model::Trace trace;
  const ScratchDirectory directory;
  CHECK_THROWS_AS(SourceMap(trace, {.source_directory = directory.path / "none"}),
                  base::InputError);
  CHECK_THROWS_AS(SourceMap(trace, {.build_directory = directory.path}), base::InputError);
}

TEST_CASE("a file beside the trace is used only if it holds the trace's functions") {
  const ScratchDirectory directory{{{"unheard-of.c", step_source}}};
  const auto find_root = [&](const std::string& function) {
    model::Trace trace;
    trace.anchor_path = directory.path / "traces.otf2";
    trace.regions = {{.name = function, .file = "/old/unheard-of.c", .line = 2}};
    return SourceMap{trace, {}}.get_root();
  };
  CHECK(find_root("step") == directory.path);
  CHECK_FALSE(find_root("solve"));
}

TEST_CASE("text comes only from the source directory") {
  const ScratchDirectory directory{{{"inside/a.c", "a"}, {"b.c", "b"}}};
  const model::Trace trace;
  SourceMap sources{trace, {.source_directory = directory.path / "inside"}};
  CHECK(sources.get_text("a.c") == "a");
  CHECK_FALSE(sources.get_text("../b.c"));
  CHECK_FALSE(sources.get_text(directory.path / "b.c"));
}

TEST_CASE(
    "a compiler's headers are known wherever it is installed, and /usr may hold users' code") {
  CHECK(base::is_system_file("/usr/include/mpi.h"));
  CHECK(base::is_system_file("/apps/gcc/16.2/include/c++/16.2.0/bits/stl_vector.h"));
  CHECK(base::is_system_file("/apps/gcc/16.2/lib/gcc/x86_64-linux-gnu/16.2.0/include/xmmintrin.h"));
  CHECK_FALSE(base::is_system_file("/usr/workspace/solver/include/grid.h"));
}

TEST_CASE("region names lose their decoration") {
  CHECK(base::get_plain_name("void ns::Grid<std::pair<int, int> >::sweep<3>(double*) const") ==
        "sweep");
  CHECK(base::get_plain_name("(anonymous namespace)::solve(int) [clone .isra.0]") == "solve");
  CHECK(base::get_plain_name("sweep.constprop.0") == "sweep");
  CHECK(base::get_plain_name("Grid::operator()(int, int)") == "operator()");
  CHECK(base::get_plain_name("Grid::~Grid()") == "~Grid");
  CHECK(base::get_scoped_name(
            "fe::Traits<fe::Vec<double> >::type fe::dot<fe::Vec<double> >(int)") == "fe::dot");
  CHECK(base::get_scoped_name("fe::Product<fe::Vec<double> >::operator()(int)") ==
        "fe::Product::operator()");
  CHECK(base::get_scoped_name("std::ostream& operator<<(std::ostream&, Grid const&)") ==
        "operator<<");
  CHECK(base::get_scoped_name("fe::(anonymous namespace)::solve(int)") == "fe::solve");
  CHECK(base::get_scoped_name("solve(int)::{lambda(int)#1}::operator()(int) const") ==
        "solve::operator()");
}

TEST_CASE("without Clang, a note says so" * doctest::skip(!is_clang_disabled)) {
  BarrierTraceBuilder builder{"step @step.c:2"};
  MappedTrace mapped{builder, {{"step.c", step_source}}};
  CHECK(mapped.format_lines("MPI_Barrier") == "step.c:2?");
  CHECK_FALSE(mapped.find_note("no-parser").empty());
}

TEST_SUITE("sources" * doctest::skip(is_clang_disabled)) {
  TEST_CASE("of files with one name, the longest common path suffix wins") {
    BarrierTraceBuilder builder{"step @solver/step.c:2"};
    CHECK(MappedTrace{builder, {{"io/step.c", ""}, {"my src/solver/step.c", step_source}}}
              .format_lines("MPI_Barrier") == "my src/solver/step.c:3");
    MappedTrace ambiguous{builder, {{"one/step.c", step_source}, {"two/step.c", step_source}}};
    CHECK(ambiguous.format_lines("MPI_Barrier") == "/src/solver/step.c:2?");
    CHECK(ambiguous.find_note("source-ambiguous").contains("one/step.c or two/step.c"));
  }

  TEST_CASE("only the files that are needed are parsed") {
    BarrierTraceBuilder builder{"step @step.c:2"};
    Files files{{"step.c", step_source}};
    for (int i = 0; i < 1000; ++i)
      files[fmt::format("part{}/f{}.c", i % 20, i)] = fmt::format("void f{}(void) {{}}", i);
    MappedTrace mapped{builder, files};
    CHECK(mapped.format_lines("MPI_Barrier") == "step.c:3");
    CHECK(mapped.sources.get_code_base().get_generation() == 1);
  }

  TEST_CASE("a source that has changed since the run is noted") {
    BarrierTraceBuilder builder{"step @step.c:2"};
    MappedTrace mapped{builder, {{"step.c", "\n\n\n" + step_source}}};
    CHECK(mapped.format_lines("MPI_Barrier") == "step.c:6");
    CHECK(mapped.find_note("source-changed").starts_with("step.c"));
  }

  TEST_CASE("a second analysis in one process reads the files again") {
    BarrierTraceBuilder builder{"step @step.c:2"};
    MappedTrace mapped{builder, {{"step.c", step_source}}};
    CHECK(mapped.format_lines("MPI_Barrier") == "step.c:3");
    mapped.directory.write_file("step.c", "\n" + step_source);
    SourceMap sources{mapped.trace, {.source_directory = mapped.directory.path}};
    CHECK(sources.find_source_location(mapped.get_visits("MPI_Barrier", 1).at(0)).value().line ==
          4);
  }

  TEST_CASE("a missing header gives a note, and the line is still found") {
    BarrierTraceBuilder builder{"step @step.c:3"};
    MappedTrace mapped{builder, {{"step.c", "#include <absent.h>\n" + step_source}}};
    CHECK(mapped.format_lines("MPI_Barrier") == "step.c:4");
    CHECK(mapped.find_note("source-errors").contains("absent.h"));
  }

  TEST_CASE("flags come from compile_commands.json, even one that has moved and is gcc's") {
    BarrierTraceBuilder builder{"step @step.c:2"};
    const std::string commands = R"([{"directory": "/old/build", "file": "../step.c",
      "command": "mpicc -fno-tree-loop-vectorize -I../hidden -DWAY=2 -o step.o -c ../step.c"}])";
    MappedTrace mapped{
        builder,
        {{"build/compile_commands.json", commands},
         {"hidden/way.inc", "#include <mpi.h>\n"},
         {"step.c",
          "#include <way.inc>\nvoid step(void) {\n#if WAY == 1\nMPI_Barrier(0);\n#elif "
          "WAY == 2\nMPI_Barrier(0);\n#endif\n}"}}};
    CHECK(mapped.format_lines("MPI_Barrier") == "step.c:6");
    CHECK(mapped.find_note("source-errors").empty());
  }

  TEST_CASE("code in GCC's default dialects, and with its own C++ library, needs no -std") {
    const std::string body = "#include <mpi.h>\nvoid step() {\nMPI_Barrier(MPI_COMM_WORLD);\n}\n";
    for (const auto& [file, declarations] :
         Files{{"step.c", "constexpr bool on = true;\nint *p = nullptr, class;"},
               {"step.cpp", "#include <mdspan>\n#include <span>\nstd::span<int> all;"}}) {
      const std::string commands = fmt::format(
          R"([{{"directory": "/src", "file": "{0}", "command": "mpicc -c {0}"}}])", file);
      for (const char* name : {"compile_commands.json", "unused.json"}) {
        BarrierTraceBuilder builder{"step @" + file + ":2"};
        MappedTrace mapped{builder, {{name, commands}, {file, body + declarations}}};
        CHECK(mapped.format_lines("MPI_Barrier") == file + ":3");
        CHECK(mapped.find_note("source-errors") == std::string{});
      }
    }
  }

  TEST_CASE("with no flags, the macro that turns MPI on is set") {
    BarrierTraceBuilder builder{"step @step.c:4"};
    const std::string text =
        "#ifdef DO_MPI\n#include <mpi.h>\n#endif\nvoid step(void) {\n#ifdef "
        "DO_MPI\nMPI_Barrier(MPI_COMM_WORLD);\n#endif\n}";
    CHECK(MappedTrace{builder, {{"step.c", text}}}.format_lines("MPI_Barrier") == "step.c:6");
  }
}
