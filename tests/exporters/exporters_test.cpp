#include <doctest/doctest.h>
#include <fmt/format.h>
#include <protozero/pbf_reader.hpp>

#include "exporters/exports.h"
#include "tests/timeline/ping_rounds.h"

namespace kappa::exporters {
namespace {

Sink make_string_sink(std::string& text) {
  return [&text](std::string_view bytes) { text += bytes; };
}

TEST_CASE("Paraver records are sorted by time, then messages before events before states") {
  const timeline::PingRounds rounds{{100}};
  std::string prv;
  std::string pcf;
  std::string row;
  export_paraver(rounds.make_run(), make_string_sink(prv), make_string_sink(pcf),
                 make_string_sink(row));
  CHECK(prv == R"(#Paraver (01/01/1970 at 00:00):110_ns:0:1:2(1:0,1:0)
2:0:1:2:1:0:90000001:1
2:0:1:1:1:0:60000019:3
2:0:1:2:1:0:60000019:5
1:0:1:1:1:0:100:1
1:0:1:2:1:0:110:3
3:0:1:1:1:100:100:0:1:2:1:0:110:64:7
2:0:1:2:1:100:90000001:0
2:0:1:1:1:100:60000019:4
1:0:1:1:1:100:110:4
2:0:1:1:1:110:60000019:0
2:0:1:2:1:110:60000019:0
)");
  CHECK(pcf.contains("\n5 MPI_Recv\n"));
  CHECK(pcf.contains("90000001 Wait state\nVALUES\n0 End\n1 late-sender\n"));
  CHECK(row.contains("LEVEL THREAD SIZE 2\nrank 0\nrank 1\n"));
}

/// Formats a TrackEvent as "(" and its name id, or ")", then ">" or "<" and the id of an outgoing
/// or incoming flow.
std::string format_track_event(protozero::pbf_reader event) {
  std::string text;
  while (event.next()) {
    if (event.tag() == 9) {
      text += event.get_enum() == 1 ? "(" : ")";
    } else if (event.tag() == 10) {
      text += std::to_string(event.get_uint64());
    } else if (event.tag() == 47 || event.tag() == 48) {
      text += event.tag() == 47 ? ">" : "<";
      text += std::to_string(event.get_fixed64());
    } else {
      event.skip();
    }
  }
  return text;
}

TEST_CASE("Perfetto's slices nest, with the wait inside its call and a flow for the message") {
  const timeline::PingRounds rounds{{100}};
  std::string bytes;
  export_perfetto(rounds.make_run(), make_string_sink(bytes));
  std::string events;
  for (protozero::pbf_reader trace{bytes}; trace.next(1);) {
    protozero::pbf_reader packet = trace.get_message();
    if (!packet.next(8)) continue;
    const std::uint64_t time = packet.get_uint64();
    REQUIRE(packet.next(11));
    events += fmt::format("{}{} ", time, format_track_event(packet.get_message()));
  }
  const std::size_t send_name_id =
      rounds.trace.regions.size() + analysis::wait_kind_names.size() + 1;
  CHECK(events == fmt::format("0(2 0(3 100) 100(4 100({}>1 100) 110) 110) "
                              "0(2 0(5 0(6 100) 110({}<1 110) 110) 110) ",
                              send_name_id, send_name_id + 1));
}

}  // namespace
}  // namespace kappa::exporters
