// Recognises the communication patterns of a run.
#pragma once

#include <string>
#include <string_view>

#include "analysis/structure/traffic.h"

namespace kappa::analysis {

/// A set of calls whose communication forms one pattern.
struct Phase {
  enum class Kind : std::uint8_t {
    master_worker,
    pipeline,
    wavefront,
    halo_exchange,
    bulk_synchronous
  };
  Kind kind{};
  std::vector<std::uint32_t> ranks;  // ascending
  std::vector<std::uint32_t> grid;   // extents, in row-major order
  std::uint32_t master = base::none<std::uint32_t>;
  model::CallPathId path{};              // the innermost path that contains all its calls
  model::CallPathId body{};              // the outermost path with no other messages
  std::vector<model::CallPathId> calls;  // ascending
  Volume volume;                         // of its messages or collective operations

  bool is_pipelined() const { return kind == Kind::pipeline || kind == Kind::wavefront; }
};

/// Returns the phases that communicate within the focus, sorted by start time. `traffic` is the
/// result of `measure_traffic`. Collective over the analysis processes.
std::vector<Phase> find_phases(const model::Trace& trace, const std::vector<Flow>& traffic);

/// Returns the name of `kind` in reports, such as "halo-exchange".
std::string_view get_phase_kind_name(Phase::Kind kind);
/// Returns a phrase for reports, such as "a pipeline of 4 stages".
std::string describe_phase(const Phase& phase);

}  // namespace kappa::analysis
