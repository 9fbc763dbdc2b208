// Selects the messages and collectives to keep in a trace that was paused.
//
// Ranks pause at slightly different times, with messages in flight. A receive whose send is missing
// would match the next send, and so would all later ones. So each side counts what it skips, and
// only what all sides recorded is kept.
#pragma once

#include <map>

#include "recorder/archive/job.h"

namespace kappa::recorder {

/// The filter for the events of one thread.
class TrafficFilter {
 public:
  /// Returns whether to keep `traffic`. Call it for every recorded message and collective, in
  /// order.
  bool should_keep(const TrafficCount& traffic);

 private:
  friend std::vector<std::vector<TrafficFilter>> compute_traffic_filters(const Job& job);

  struct Segment {
    Word count;
    bool is_kept;
  };
  using Key = std::pair<Word, std::uint32_t>;
  static Key make_key(const TrafficCount& traffic) {
    return {make_header_word(traffic.kind, traffic.communicator, traffic.peer), traffic.tag};
  }
  std::map<Key, std::vector<Segment>> segments_;  // in reverse order
};

/// Returns the filters of `job` by rank and thread, or none if no thread ever paused.
std::vector<std::vector<TrafficFilter>> compute_traffic_filters(const Job& job);

}  // namespace kappa::recorder
