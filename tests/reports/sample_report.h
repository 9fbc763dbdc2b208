#pragma once

#include <string>

#include "reports/report.h"

namespace kappa::reports {

inline bool contains_text(const std::string& text, std::string_view part) {
  return text.contains(part);
}

inline source_mapper::SourceLocation make_ring_location(int line) {
  return {.file = "ring.c", .line = line, .certainty = source_mapper::Certainty::matched};
}

/// Two ranks run for a second. Rank 1 waits half of it, because rank 0 smooths before it sends.
inline Report make_sample_report() {
  Report report;
  report.trace = {.path = "ring",
                  .rank_count = 2,
                  .location_count = 2,
                  .cpu_location_count = 2,
                  .event_count = 1200,
                  .duration_s = 1,
                  .working_s = 1};
  report.efficiency.parallel = 0.75;
  report.efficiency.useful_s = 1.5;
  report.rules_checked = {"late-sender", "blocked-sender", "wait-at-barrier"};
  report.sources["ring.c"] =
      "void produce(void) {\n  smooth(inner);\n  MPI_Send(edge);\n}\n\n\n\n"
      "void consume(void) {\n  MPI_Recv(halo);\n}\n";
  const Report::Cause cause{{"main", "produce", "smooth"}, {0}, 0.5, make_ring_location(2), 3};
  report.causes = {cause};
  report.findings = {{.rule = "blocked-sender",
                      .title = "Late sender",
                      .kind = "late-sender",
                      .lost_s = 0.5,
                      .count = 10,
                      .call_path = {"main", "consume", "MPI_Recv"},
                      .ranks = {1},
                      .source = make_ring_location(9),
                      .causes = {cause},
                      .hints = {{.id = "hoist-send",
                                 .text = "Start the send before line 2.",
                                 .predicted_gain_s = 0.4,
                                 .remarks = {{"ring.c", 3, "`edge` is complete already"}}}}},
                     {.rule = "wait-at-barrier",
                      .title = "Wait at barrier",
                      .kind = "wait-at-barrier",
                      .lost_s = 0.002,
                      .is_minor = true,
                      .call_path = {"main", "MPI_Barrier"},
                      .ranks = {0}}};
  return report;
}

}  // namespace kappa::reports
