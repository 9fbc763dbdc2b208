#include "reports/formats/formats.h"

#include <absl/strings/str_replace.h>
#include <doctest/doctest.h>

#include "reports/formatting.h"
#include "reports/summary.h"
#include "tests/reports/sample_report.h"

namespace kappa::reports {
namespace {

TEST_CASE("the text opens with the loss, its cause and the best change") {
  const std::string text = format_text_report(make_sample_report(), {});
  const std::string verdict = text.substr(0, text.find("1. Late sender"));
  CHECK(contains_text(verdict,
                      "25% of working time is lost (502 ms), and parallel efficiency is 75%."));
  CHECK(contains_text(verdict, "The largest cause is smooth() at ring.c:2 on rank 0"));
  CHECK(contains_text(verdict, "3 call sites"));
  CHECK(contains_text(verdict, "finding 1 (hoist-send): predicted gain 400 ms (40% of the run)"));
}

TEST_CASE("a finding shows its source lines with their marks") {
  CHECK(contains_text(format_text_report(make_sample_report(), {}), R"(
   2 |   smooth(inner);
     |   ^ causes 500 ms of it, on rank 0
   3 |   MPI_Send(edge);
     |   ^ `edge` is complete already
     :
   9 |   MPI_Recv(halo);
     |   ^ 500 ms lost here on rank 1

   => Start the send before line 2.
)"));
}

TEST_CASE("the verdict names the largest gain, not the largest loss") {
  Report report = make_sample_report();
  report.findings[1].is_minor = false;
  report.findings[1].hints = {
      {.id = "drop-barrier", .predicted_gain_s = 0.45, .is_upper_bound = true}};
  CHECK(contains_text(format_text_report(report, {}),
                      "finding 2 (drop-barrier): predicted gain (an upper bound)"));
}

TEST_CASE("a hint is spelt out once, and only named where another gains far more") {
  Report report = make_sample_report();
  report.findings[1].is_minor = false;
  report.findings[1].hints = {report.findings[0].hints[0],
                              {.id = "drop-barrier", .text = "Drop it.", .predicted_gain_s = 1e-6}};
  CHECK(contains_text(format_text_report(report, {}), "=> As for finding 1 (hoist-send)."));
  CHECK(contains_text(format_text_report(report, {}), "under 0.1% of the run: drop-barrier."));
  report.findings[0].hints.clear();
  report.findings[1].hints.erase(report.findings[1].hints.begin());
  CHECK(contains_text(format_text_report(report, {}), "=> Drop it."));
  CHECK(contains_text(format_text_report(report, {}),
                      "No hint is predicted to gain 0.5% of the run."));
}

TEST_CASE("a long C++ signature is cut to its name, and other names are kept") {
  CHECK(format_region("void fe::solve<fe::Matrix<double, int> >(fe::Matrix<double, int>&)") ==
        "fe::solve()");
  CHECK(format_region("(idle before !$omp parallel @a/long/path/to/solve.c:3)") ==
        "idle threads before !$omp parallel");
  const std::string phase = "the second phase of the solver (with restarts)";
  CHECK(format_region(phase) == phase);
}

TEST_CASE("a minor finding is only counted, and with no other the report says what was checked") {
  Report report = make_sample_report();
  CHECK_FALSE(contains_text(format_text_report(report, {}), "MPI_Barrier"));
  CHECK(contains_text(format_text_report(report, {}), "Not shown: 1 finding"));
  report.findings.erase(report.findings.begin());
  CHECK(contains_text(format_text_report(report, {}), "Nothing to fix"));
  CHECK(contains_text(format_text_report(report, {}),
                      "3 rules: late-sender, blocked-sender, wait-at-barrier"));
  CHECK_FALSE(contains_text(format_text_report(report, {}), "But start-up"));
  report.trace.working_s = 0.03;
  CHECK(contains_text(format_text_report(report, {}),
                      "But start-up and shut-down take 97% of this run"));
}

TEST_CASE("an uncertain line lists its alternatives") {
  source_mapper::SourceLocation source = make_ring_location(9);
  source.certainty = source_mapper::Certainty::candidate;
  source.candidates = {{"ring.c", 9}, {"ring.c", 12}, {"halo.h", 3}};
  CHECK(format_source_location(source) == "ring.c:9 (or line 12, halo.h:3)");
}

TEST_CASE("the listing has lost time in the margin and the hint at its line") {
  const std::string text = format_annotated_report(make_sample_report(), {});
  CHECK(contains_text(text, "\n           500 ms     2 |   smooth(inner);\n"));
  CHECK(contains_text(text, "\n  500 ms              9 |   MPI_Recv(halo);\n"));
  CHECK(text.find("MPI_Recv(halo)") < text.find("=> Start the send"));
  CHECK(text.find("=> Start the send") < text.find("10 | }"));
}

TEST_CASE("without its source, or with a shorter one, the listing still gives the finding") {
  Report report = make_sample_report();
  SUBCASE("none") { report.sources.clear(); }
  SUBCASE("shorter") { report.sources["ring.c"] = "int x;\n"; }
  CHECK(contains_text(format_annotated_report(report, {}), "MPI_Recv at ring.c:9 on rank 1"));
  CHECK(contains_text(format_annotated_report(report, {}), "Start the send"));
  CHECK(contains_text(format_text_report(report, {}),
                      "ring.c:9  MPI_Recv in consume(), rank 1, 10 times"));
}

TEST_CASE("a source saved on Windows reads the same") {
  Report windows = make_sample_report();
  std::string& source = windows.sources["ring.c"];
  source = "\uFEFF" + absl::StrReplaceAll(source, {{"\n", "\r\n"}});
  CHECK(format_annotated_report(windows, {}) == format_annotated_report(make_sample_report(), {}));
}

TEST_CASE("escape codes in names and sources stay text in every format") {
  Report report = make_sample_report();
  report.findings[0].call_path[1] = report.findings[0].title = "\x1b[2J\u009B2J";
  report.findings[0].hints[0].text = "\x1b]0;title\a";
  report.sources["ring.c"].insert(22, "\x1b[31m");
  for (const std::string& text :
       {format_text_report(report, {}), format_annotated_report(report, {}),
        format_json_report(report), format_csv_report(report), format_sarif_report(report)}) {
    CHECK(text.find_first_of("\x1b\a\x9b") == std::string::npos);
    CHECK(contains_text(text, "2J"));
  }
}

TEST_CASE("CSV quotes its text and starts no formula") {
  Report report = make_sample_report();
  report.findings[0].call_path = {"=1+1", "operator\"\"_s(a, b)"};
  CHECK(contains_text(format_csv_report(report),
                      R"csv(,10,"rank 1","'=1+1 > operator""""_s(a, b)","ring.c",9,matched,)csv"));
}

TEST_CASE("a gap in coverage comes first, and the report then claims no efficiency") {
  for (const model::CoverageGap gap : {model::CoverageGap::incomplete, model::CoverageGap::damaged,
                                       model::CoverageGap::not_observed}) {
    Report report = make_sample_report();
    report.findings.clear();
    report.efficiency.parallel = 1;
    report.notes = {{"other", 1, "Harmless."}, {"some-gap", 1, "The cause.", gap}};
    CHECK(summarize_report(report).at(0).ends_with("The cause."));
    CHECK_FALSE(contains_text(format_text_report(report, {}), "Nothing to fix"));
    CHECK_FALSE(contains_text(format_text_report(report, {}), "100%"));
  }
}

TEST_CASE("every SARIF result has a file and a line") {
  Report report = make_sample_report();
  const auto get_location = [&report] {
    const std::string log =
        absl::StrReplaceAll(format_sarif_report(report), {{" ", ""}, {"\n", ""}});
    const std::size_t begin = log.find("\"locations\"");
    return log.substr(begin, log.find("relatedLocations") - begin);
  };
  report.findings[0].source = make_ring_location(0);
  CHECK(contains_text(get_location(), R"("uri":"ring.c"},"region":{"startLine":1})"));
  report.findings[0].source.reset();
  CHECK(contains_text(get_location(), R"("uri":"ring.c"},"region":{"startLine":2})"));
  report.findings[0].causes.clear();
  CHECK(contains_text(get_location(), R"(ring"},"region":{"startLine":1})"));
}

TEST_CASE("a SARIF fix counts columns in characters, and its paths are URIs") {
  Report report = make_sample_report();
  report.sources["ring.c"] = "\uFEFFone\r\n/*\u00E9*/ MPI_Send(x);\r\n";
  report.findings[0].hints[0].replacements = {{"ring.c", 15, 8, "MPI_Isend"}};
  const std::string log =
      absl::StrReplaceAll(format_sarif_report(report, "my src"), {{" ", ""}, {"\n", ""}});
  CHECK(contains_text(log, R"({"startLine":2,"startColumn":7,"endLine":2,"endColumn":15})"));
  CHECK(contains_text(log, R"("uri":"my%20src/ring.c")"));
}

}  // namespace
}  // namespace kappa::reports
