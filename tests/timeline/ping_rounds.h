// An in-memory run for the tests of timelines and exporters.
#pragma once

#include <vector>

#include "timeline/run.h"

namespace kappa::timeline {

/// In each round rank 0 works and then sends, and rank 1 waits for that from the round's start.
struct PingRounds {
  explicit PingRounds(const std::vector<model::Ticks>& work) {
    for (const char* name : {"(outside main)", "main", "work"}) trace.regions.add_row({name});
    trace.regions.add_row({.name = "MPI_Send", .role = model::Role::mpi_send});
    trace.regions.add_row({.name = "MPI_Recv", .role = model::Role::mpi_receive});
    const model::CallPathId main =
        trace.paths.find_or_add_child(model::root_call_path, model::RegionId{1});
    const auto get_call_path = [&](std::uint32_t region) {
      return trace.paths.find_or_add_child(main, model::RegionId{region});
    };
    trace.ranks = {{model::LocationId{0}, 1}, {model::LocationId{1}, 1}};
    trace.locations.resize(2);
    waits.resize(2);
    model::Location& sender = trace.locations[model::LocationId{0}];
    model::Location& receiver = trace.locations[model::LocationId{1}];
    receiver.rank = 1;
    sender.envelopes.push_back({.kind = model::LinkKind::send, .peer = 1, .tag = 7, .bytes = 64});
    receiver.envelopes.push_back(
        {.kind = model::LinkKind::receive, .peer = 0, .tag = 7, .bytes = 64});
    model::Ticks& now = trace.end;
    for (std::uint32_t round = 0; round < work.size(); ++round) {
      sender.timeline.append_step(now, get_call_path(2), true);
      const model::Step receive = receiver.timeline.append_step(now, get_call_path(4), true);
      const model::Step send =
          sender.timeline.append_step(now += work[round], get_call_path(3), true);
      sender.links.push_back({.post_step = send, .partner = model::LocationId{1}, .target = round});
      receiver.links.push_back({.post_step = receive,
                                .completion_step = receive,
                                .partner = model::LocationId{0},
                                .target = round});
      waits[model::LocationId{1}].push_back(
          {.step = receive, .mantissa = static_cast<std::uint64_t>(work[round])});
      now += 10;
    }
    for (model::Location& location : trace.locations)
      location.timeline.append_step(now, model::root_call_path, false);
  }

  Run make_run() const { return {trace, waits, {}, {0, trace.end}}; }

  model::Trace trace;
  analysis::Waits waits;
};

}  // namespace kappa::timeline
