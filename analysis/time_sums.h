#pragma once

#include "base/containers/recurring_map.h"
#include "base/distributed/keyed_sums.h"
#include "model/ids.h"

namespace kappa::analysis {

/// Sums of time by location, call path and a caller-defined `number`. Optimised for millions of
/// additions to few keys. Not thread-safe.
class TimeSums {
 public:
  void add_time(model::LocationId location, model::CallPathId path, std::uint32_t number,
                model::Ticks time) {
    sums_.find_or_insert(
        {base::to_key(location), base::to_key(path), number},
        (base::to_index(location) * 4099 + number) * 8191 + base::to_index(path)) += time;
  }

  /// Calls `visit(location, path, number, time)` for each sum that is not zero.
  template <class Visit>
  void for_each_sum(Visit visit) const {
    for (const auto& [key, next, time] : sums_.get_entries()) {
      if (time != 0) visit(model::LocationId{key[0]}, model::CallPathId{key[1]}, key[2], time);
    }
  }

 private:
  base::RecurringMap<base::SumKey<3>, model::Ticks, 13> sums_;
};

}  // namespace kappa::analysis
