// The state for writing the events of one location.
#pragma once

#include "recorder/archive/definitions.h"

namespace kappa::recorder {

struct LocationWriter {
  const ProcessImage& process;
  std::size_t rank;
  std::size_t thread;
  const HostClock& clock;
  Definitions& definitions;
  OTF2_EvtWriter* writer;

  Word first_ns = ~Word{0};
  Word last_ns = 0;
  Word stall_ns = 0;    // duration of a buffer flush just after the last event
  Word blocked_ns = 0;  // the time asleep or blocked that the events show as computation

  /// Calls the OTF2 function `record` with `values`, at `time` or the previous event's time if that
  /// is later.
  template <class... Parameters, class... Values>
  void write_record(OTF2_ErrorCode (*record)(OTF2_EvtWriter*, OTF2_AttributeList*, OTF2_TimeStamp,
                                             Parameters...),
                    Word time, Values... values) {
    write_record_with_attributes(nullptr, record, time, values...);
  }
  template <class... Parameters, class... Values>
  void write_record_with_attributes(OTF2_AttributeList* attributes,
                                    OTF2_ErrorCode (*record)(OTF2_EvtWriter*, OTF2_AttributeList*,
                                                             OTF2_TimeStamp, Parameters...),
                                    Word time, Values... values) {
    if (stall_ns != 0 && last_ns != 0 && time >= last_ns + stall_ns) [[unlikely]] {
      OTF2_EvtWriter_BufferFlush(writer, nullptr, last_ns, last_ns + stall_ns);
      stall_ns = 0;
    }
    last_ns = std::max(last_ns, time);
    first_ns = std::min(first_ns, last_ns);
    record(writer, attributes, last_ns, static_cast<Parameters>(values)...);
  }

  /// Returns the archive's id for the definition `ref` of this process.
  std::uint32_t get_archive_id(std::uint32_t ref) {
    if (ref != last_ref) last_id = definitions.get_archive_id(rank, last_ref = ref);
    return last_id;
  }
  std::uint32_t last_ref = 0;
  std::uint32_t last_id = OTF2_UNDEFINED_UINT32;
};

}  // namespace kappa::recorder
