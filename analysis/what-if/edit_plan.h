// Scenarios compiled to tables by call path. Each scenario is one lane of the replay.
#pragma once

#include <span>
#include <vector>

#include "analysis/profile/profile.h"
#include "analysis/what-if/motion_range_finder.h"

namespace kappa::analysis {

/// The edits of all scenarios to one call path.
struct CallPathEdits {
  struct Scale {
    unsigned lane;
    double factor;
    std::uint32_t factor_table_index;  // into EditPlan::factor_tables, or `none`
  };
  struct Move {
    unsigned lane;
    bool is_hoist;
    std::uint32_t finder_index;  // into EditPlan::range_finders
  };
  std::vector<Scale> scales;  // one for each lane at most
  std::vector<Move> moves;
  unsigned dropped_lanes = 0;  // a bit for each lane
  unsigned rescheduled_lanes = 0;
};

/// Refers to the trace and the scenarios, which must outlive it.
struct EditPlan {
  EditPlan(const model::Trace& trace, const Profile& profile, const Focus& focus,
           std::span<const Scenario> scenarios);

  /// Returns the factor by which `scale` multiplies time on `location`.
  double get_factor(const CallPathEdits::Scale& scale, model::LocationId location) const {
    return scale.factor_table_index == base::none<std::uint32_t>
               ? scale.factor
               : scale.factor * factor_tables[scale.factor_table_index][location];
  }

  base::Table<model::CallPathId, std::uint32_t> edit_set_by_path;  // index; 0 for no edits
  std::vector<CallPathEdits> edit_sets{1};
  std::vector<base::Table<model::LocationId, double>> factor_tables;
  std::vector<MotionRangeFinder> range_finders;
  bool scales_work = false;  // whether a step with no link can change
};

}  // namespace kappa::analysis
