#include "timeline/window_messages.h"

#include <algorithm>
#include <map>

#include "analysis/remote_lookup.h"
#include "timeline/message_ends.h"

namespace kappa::timeline {

namespace {

using u32 = std::uint32_t;

constexpr std::size_t max_messages = 600;
constexpr std::size_t look_back_link_count = 64;  // finds messages in flight at the span's begin
constexpr std::size_t max_links = 16 * max_messages;

/// Returns the time at which the send at link `row` began, or the receive ended.
std::optional<model::Ticks> find_message_end_time(const model::Location& location, u32 row) {
  const model::Link& link = location.links[row];
  const std::optional<model::Step> step = find_message_step(location, link);
  if (!step) return std::nullopt;
  return location.timeline.get_time(is_send_link(location, link) ? *step : *step + 1);
}

/// Returns the indices of the message links that may overlap `span`. Adds the number of those that
/// begin inside it to `visible_end_count`.
std::vector<u32> find_candidate_links(const model::Trace& trace, const model::Location& location,
                                      TimeSpan span, std::size_t& visible_end_count) {
  const auto count_links_until = [&](model::Ticks timestamp) -> std::size_t {
    const auto has_begun = [&](const model::Link& link) {
      const model::Step step = link.get_first_step();
      return (step == base::none<model::Step> ? trace.begin : location.timeline.get_time(step)) <=
             timestamp;
    };
    return std::ranges::partition_point(location.links, has_begun) - location.links.begin();
  };
  const std::size_t first = count_links_until(span.begin);
  const std::size_t last = count_links_until(span.end);
  std::vector<u32> rows;
  for (std::size_t row = first - std::min(first, look_back_link_count);
       row < std::min(last, first + max_links); ++row) {
    const model::Link& link = location.links[row];
    if (!is_matched_message(location, link)) continue;
    rows.push_back(row);
    if (row >= first) ++visible_end_count;
  }
  if (last > first + max_links && !rows.empty()) visible_end_count += max_links;
  return rows;
}

}  // namespace

void add_window_messages(const model::Trace& trace, const WindowRequest& request, Window& window) {
  constexpr std::size_t max_ends = 2 * max_messages;
  std::map<model::LocationId, std::vector<u32>> links_by_location;
  std::size_t visible_end_count = 0;
  for (const model::LocationId id : request.locations) {
    if (visible_end_count <= max_ends)
      links_by_location[id] =
          find_candidate_links(trace, trace.locations[id], request.span, visible_end_count);
  }
  window.messages_omitted =
      trace.process_group.reduce_value(visible_end_count, std::plus{}) > max_ends;
  if (window.messages_omitted) return;

  const auto make_query = [&](model::LocationId id, u32 candidate_index) {
    const model::Link& link = trace.locations[id].links[links_by_location.at(id)[candidate_index]];
    return std::optional{analysis::AddressedQuery<u32>{link.partner, link.get_partner_row()}};
  };
  const auto answer_query = [&](model::LocationId id, u32 row) {
    return find_message_end_time(trace.locations[id], row);
  };
  const auto remote_times = analysis::query_remote<std::optional<model::Ticks>>(
      trace,
      [&](model::LocationId id) {
        return links_by_location.contains(id) ? links_by_location.at(id).size() : 0;
      },
      make_query, answer_query);

  std::vector<MessageEnds<model::Ticks>> local_messages;
  for (const auto& [id, rows] : links_by_location) {
    const model::Location& location = trace.locations[id];
    for (u32 candidate_index = 0; candidate_index < rows.size(); ++candidate_index) {
      const model::Link& link = location.links[rows[candidate_index]];
      const std::optional<model::Ticks> local_time =
          find_message_end_time(location, rows[candidate_index]);
      const std::optional<model::Ticks> partner_time =
          trace.is_local(link.partner) ? answer_query(link.partner, link.get_partner_row())
                                       : remote_times[id][candidate_index];
      const auto message =
          pair_message_ends(trace, id, rows[candidate_index], local_time, partner_time);
      if (message && message->send <= request.span.end && message->receive >= request.span.begin)
        local_messages.push_back(*message);
    }
  }
  std::map<std::pair<model::LocationId, u32>, Window::Message> unique_messages;
  for (const MessageEnds<model::Ticks>& message :
       trace.process_group.gather_records(std::move(local_messages))) {
    unique_messages[{message.sender, message.send_link_index}] = {
        {message.send, message.receive}, message.sender, message.receiver};
  }
  window.messages_omitted = unique_messages.size() > max_messages;
  if (window.messages_omitted) return;
  for (const auto& entry : unique_messages) window.messages.push_back(entry.second);
}

}  // namespace kappa::timeline
