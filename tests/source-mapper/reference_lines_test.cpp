#include <absl/strings/str_split.h>

#include "source-mapper/call-matching/construct.h"
#include "tests/source-mapper/mapped_trace.h"

using namespace kappa;
using namespace kappa::source_mapper;
namespace fs = std::filesystem;

TEST_CASE("each call and directive of the reference runs maps to a line that contains it" *
          doctest::skip(is_clang_disabled)) {
  int checked_count = 0;
  for (const auto& entry : fs::directory_iterator{KAPPA_SOURCE_DIR "/tests/reference/scorep"}) {
    model::Trace trace = trace_reader::read_trace(entry.path());
    SourceMap sources{trace, {}};
    sources.split_call_sites(trace, get_all_paths(trace));
    for (const model::CallPathId path : get_all_paths(trace)) sources.find_source_location(path);
    std::set<model::CallPathId> visited;
    for (const model::Location& location : trace.locations) {
      for (model::Step step = 0; step + 1 < location.timeline.size(); ++step)
        visited.insert(location.timeline.get_path(step));
    }
    for (const model::CallPathId path : visited) {
      const model::Region& region = trace.get_region(path);
      const bool is_final_idle = region.role == model::Role::omp_idle && region.line == 0;
      if (!model::is_mpi(region.role) && (!model::is_openmp(region.role) || is_final_idle))
        continue;
      INFO(entry.path().filename().string(), " ", region.name);
      const auto source_location = sources.find_source_location(path);
      REQUIRE(source_location);
      CHECK(source_location->certainty <= Certainty::matched);
      const std::vector<std::string> lines =
          absl::StrSplit(sources.get_text(source_location->file).value(), '\n');
      CHECK(lines.at(source_location->line - 1)
                .find(model::is_openmp(region.role) && !region.name.starts_with("omp_")
                          ? "#pragma omp"
                          : region.name + "(") != std::string::npos);
      ++checked_count;
    }
    CHECK(sources.get_notes().empty());
  }
  CHECK(checked_count > 150);
}

TEST_CASE("a trace with no functions is followed from main()" * doctest::skip(is_clang_disabled)) {
  const model::Trace trace =
      trace_reader::read_trace(KAPPA_SOURCE_DIR "/tests/reference/eztrace/late_sender");
  SourceMap sources{trace, {}};
  const auto paths = get_all_paths(trace);
  const auto receive = std::ranges::find(
      paths, "MPI_Recv", [&](model::CallPathId path) { return trace.get_region(path).name; });
  const SourceLocation source_location = sources.find_source_location(*receive).value();
  CHECK(std::tuple{source_location.line, source_location.function, source_location.certainty} ==
        std::tuple{24, "consume", Certainty::matched});
}
