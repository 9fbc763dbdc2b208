#include "timeline/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "timeline/message_ends.h"

namespace kappa::timeline {

std::int64_t Run::to_nanoseconds(model::Ticks timestamp) const {
  return std::llround(static_cast<double>(timestamp - trace.begin) *
                      (1e9 / trace.ticks_per_second));
}

model::Ticks Run::to_timestamp(double nanoseconds) const {
  const auto length = static_cast<double>(trace.end - trace.begin);
  return trace.begin +
         std::llround(std::clamp(nanoseconds * (trace.ticks_per_second / 1e9), 0.0, length));
}

std::string Run::format_location(model::LocationId id) const {
  const model::Location& location = trace.locations[id];
  if (location.kind != model::Location::Kind::cpu) {
    return fmt::format("rank {}, {}", location.rank, location.name);
  }
  return trace.ranks[location.rank].location_count == 1
             ? fmt::format("rank {}", location.rank)
             : fmt::format("rank {}, thread {}", location.rank, location.thread);
}

TimeSpan Run::get_wait_span(model::LocationId location, std::size_t wait_index) const {
  const base::Column<analysis::Wait>& location_waits = waits[location];
  const model::Ticks begin =
      analysis::get_wait_begin(trace.locations[location], location_waits, wait_index);
  return {begin, begin + location_waits[wait_index].get_length()};
}

std::optional<Run::Message> Run::find_message(model::LocationId id, std::size_t link_index) const {
  const model::Location& location = trace.locations[id];
  const model::Link& link = location.links[link_index];
  if (!is_matched_message(location, link)) return std::nullopt;
  const model::Location& partner = trace.locations[link.partner];
  if (link.get_partner_row() >= partner.links.size())
    return std::nullopt;  // another process owns the partner
  const std::optional<MessageEnds<model::Step>> ends = pair_message_ends(
      trace, id, static_cast<std::uint32_t>(link_index), find_message_step(location, link),
      find_message_step(partner, partner.links[link.get_partner_row()]));
  if (!ends) return std::nullopt;
  const model::Envelope& envelope = location.get_envelope(link);
  return Message{ends->sender,  ends->receiver, ends->send_link_index, ends->send,
                 ends->receive, envelope.bytes, envelope.tag};
}

std::pair<model::Step, model::Step> Run::get_focused_steps(model::LocationId location) const {
  const model::Timeline& timeline = trace.locations[location].timeline;
  if (timeline.size() < 2) return {0, 0};
  const model::Step first =
      focus.begin <= timeline.get_time(0) ? 0 : timeline.find_step(focus.begin);
  if (timeline.get_time(first) > focus.end) return {0, 0};
  return {first, std::min(timeline.find_step(focus.end) + 1, timeline.size() - 1)};
}

TimeSpan Run::clip_to_focus(TimeSpan span) const {
  return {std::clamp(span.begin, focus.begin, focus.end),
          std::clamp(span.end, focus.begin, focus.end)};
}

std::string_view get_category_name(model::Role role) {
  if (model::is_io(role)) return "io";
  if (model::is_mpi(role)) return "mpi";
  if (role >= model::Role::omp_task_create && role <= model::Role::thread_signal) return "openmp";
  return role == model::Role::user || model::is_openmp(role) ? "user" : "other";
}

}  // namespace kappa::timeline
