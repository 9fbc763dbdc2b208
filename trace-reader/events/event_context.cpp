#include "trace-reader/events/event_context.h"

#include <algorithm>
#include <cmath>

namespace kappa::trace_reader {

bool EventContext::has_attribute(Definitions::Ref attribute) const {
  return attribute != base::none<Definitions::Ref> &&
         OTF2_AttributeList_TestAttributeByID(attributes, attribute);
}

std::uint64_t EventContext::add_merged_calls() {
  u64 call_count = 0;
  if (!has_attribute(definitions.calls_attribute) ||
      OTF2_AttributeList_GetUint64(attributes, definitions.calls_attribute, &call_count) !=
          OTF2_SUCCESS ||
      call_count <= 1)
    return 1;
  add_amount(static_cast<u32>(call_count - 1), 0);
  return call_count;
}

void EventContext::add_amount(u32 call_count, u64 byte_count) {
  base::Column<model::StepAmount>& amounts = location.amounts;
  const model::Step step = get_current_step();
  if (amounts.empty() || amounts.back().step != step) amounts.push_back({step, 0, 0});
  amounts.back().call_count += call_count;
  amounts.back().bytes += byte_count;
}

void EventContext::add_counter_readings(Ref metric, std::span<const OTF2_Type> types,
                                        const OTF2_MetricValue* values) {
  const auto* members = find_value(definitions.metrics, metric);
  if (members == nullptr)
    return import_state.notes.add_anomaly(model::TraceAnomaly::undefined_reference);
  for (std::size_t member_index = 0; member_index < std::min(types.size(), members->size());
       ++member_index) {
    const Definitions::MetricMember& member = (*members)[member_index];
    double value = types[member_index] == OTF2_TYPE_DOUBLE ? values[member_index].floating_point
                   : types[member_index] == OTF2_TYPE_INT64
                       ? static_cast<double>(values[member_index].signed_int)
                       : static_cast<double>(values[member_index].unsigned_int);
    value *= member.scale;
    if (!std::isfinite(value)) continue;
    base::Column<model::CounterReading>& readings = location.counters[member.counter];
    if (member.is_difference && !readings.empty()) value += readings.back().value;
    readings.push_back({now, value});
  }
}

// The record that fills the buffer is written after the flush but keeps its earlier time. So the
// flush lies in the step which that record begins, and the call itself comes after it.
void EventContext::insert_flush(model::Ticks flush_begin, model::Ticks flush_end) {
  const model::Step interrupted = get_current_step();
  const model::CallPathId interrupted_path = timeline.get_path(interrupted);
  const model::Ticks begin = std::clamp(flush_begin, timeline.get_time(interrupted), now);
  timeline.append_step(begin, paths.find_or_add_child(trace, interrupted_path, flush_region), true);
  const model::Step resumed =
      timeline.append_step(std::clamp(flush_end, begin, now), interrupted_path, false);
  const auto update_step = [&](model::Step& step) { step = step == interrupted ? resumed : step; };
  base::Column<model::Link>& links = location.links;
  for (std::size_t end = location.completions.size();
       end > 0 && links[location.completions[end - 1]].completion_step == interrupted; --end) {
    update_step(links[location.completions[end - 1]].completion_step);
  }
  for (std::size_t row = links.size(); row > 0 && links[row - 1].get_first_step() == interrupted;
       --row) {
    update_step(links[row - 1].post_step);
    update_step(links[row - 1].completion_step);
  }
}

}  // namespace kappa::trace_reader
