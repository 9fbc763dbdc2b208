// Pairs the send and the receive of a point-to-point message.
#pragma once

#include <cstdint>
#include <optional>

#include "model/trace.h"

namespace kappa::timeline {

/// Whether `link` of `location` is a send or a receive that has a partner.
inline bool is_matched_message(const model::Location& location, const model::Link& link) {
  return model::is_message(location.get_envelope(link).kind) &&
         link.partner != base::none<model::LocationId>;
}

/// Whether `link` of `location` is a send.
inline bool is_send_link(const model::Location& location, const model::Link& link) {
  return location.get_envelope(link).kind == model::LinkKind::send;
}

/// Returns the step that posts `link` if it is a send, or that completes it if it is a receive.
/// Returns nothing if the trace lacks that step.
inline std::optional<model::Step> find_message_step(const model::Location& location,
                                                    const model::Link& link) {
  const model::Step step = is_send_link(location, link) ? link.post_step : link.completion_step;
  return step == base::none<model::Step> ? std::nullopt : std::optional{step};
}

/// Both ends of a message, each with a `Value` such as its step or timestamp.
template <class Value>
struct MessageEnds {
  model::LocationId sender;
  model::LocationId receiver;
  std::uint32_t send_link_index;  // in the sender's links; with `sender`, identifies the message
  Value send;
  Value receive;
};

/// Orders the ends of the matched message at `link_index` of `location_id`. `value` belongs to that
/// end and `partner_value` to the other. Returns nothing if either is missing.
template <class Value>
std::optional<MessageEnds<Value>> pair_message_ends(const model::Trace& trace,
                                                    model::LocationId location_id,
                                                    std::uint32_t link_index,
                                                    std::optional<Value> value,
                                                    std::optional<Value> partner_value) {
  if (!value || !partner_value) return std::nullopt;
  const model::Location& location = trace.locations[location_id];
  const model::Link& link = location.links[link_index];
  if (is_send_link(location, link)) {
    return MessageEnds<Value>{location_id, link.partner, link_index, *value, *partner_value};
  }
  return MessageEnds<Value>{link.partner, location_id, link.get_partner_row(), *partner_value,
                            *value};
}

}  // namespace kappa::timeline
