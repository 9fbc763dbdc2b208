// Writes a location's messages, collectives, one-sided operations and file accesses.
#pragma once

#include "recorder/archive/location.h"
#include "recorder/archive/traffic_filter.h"

namespace kappa::recorder {

class CommunicationWriter {
 public:
  /// `traffic_filter` is null for a run that was never paused.
  CommunicationWriter(LocationWriter& location, TrafficFilter* traffic_filter)
      : location_{location}, traffic_filter_{traffic_filter} {}

  /// Writes the OTF2 records for `event` at `time`, in nanoseconds.
  void write_event(Event event, Word time);
  /// Writes a cancellation for each open receive, which will complete during the pause.
  void cancel_open_receives(Word time);

 private:
  bool should_keep(Event event);
  /// Removes `request` from the open requests, and returns whether its start is in the trace.
  bool erase_open_request(std::uint32_t request);
  void add_open_request(std::uint32_t request, bool is_receive);
  void write_send(Event event, Word time);
  void write_receive(Event event, Word time);
  void write_collective(Event event, Word time);
  void write_one_sided(Event event, Word time);
  void write_file_access(Event event, Word time);
  void complete_transfers(std::uint32_t window, Word time);

  LocationWriter& location_;
  TrafficFilter* traffic_filter_;
  std::map<std::uint32_t, bool> open_requests_;  // the value is true for a receive
  std::optional<Word> collective_begin_time_;    // written when the collective ends
  bool drops_access_ = false;
  std::unordered_map<std::uint32_t, std::vector<Word>> transfers_;  // pending, by window
  std::unordered_map<std::uint32_t, Word> requested_transfers_;     // matching ids, by request
  std::unordered_map<std::uint32_t, OTF2_GroupRef> groups_;
  Word matching_id_ = 0;
};

}  // namespace kappa::recorder
