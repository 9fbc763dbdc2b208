#include "analysis/structure/two_rank_structure.h"

#include <set>

namespace kappa::analysis {
namespace {

constexpr std::size_t max_links_per_rank = 4000;

struct MessageEnd {
  std::uint32_t rank;
  bool is_send;
  model::RegionId caller;
  TimeSpan call;

  /// Returns the post time of a send, or the completion time of a receive.
  model::Ticks get_time() const { return is_send ? call.begin : call.end; }
};

void add_first_messages(const model::Trace& trace, const Phase& phase, std::uint32_t rank,
                        std::vector<MessageEnd>& messages) {
  const model::Location& location = trace.locations[trace.ranks[rank].first_location];
  const model::Timeline& timeline = location.timeline;
  const auto is_in_phase = [&](const model::Link& link) {
    return model::is_message(location.get_envelope(link).kind) &&
           std::ranges::binary_search(phase.calls, timeline.get_path(link.get_first_step()));
  };
  const model::Link* link = std::partition_point(
      location.links.begin(), location.links.end(), [&](const model::Link& candidate) {
        return timeline.get_time(candidate.get_first_step()) < phase.volume.first;
      });
  // The first receives may have been posted before anything was sent.
  while (link != location.links.begin() && is_in_phase(link[-1])) --link;
  for (std::size_t link_count = 0; link != location.links.end() && link_count < max_links_per_rank;
       ++link, ++link_count) {
    const bool is_send = location.get_envelope(*link).kind == model::LinkKind::send;
    const model::Step step = is_send ? link->get_first_step() : link->completion_step;
    if (!model::is_message(location.get_envelope(*link).kind) || step == base::none<model::Step> ||
        !std::ranges::binary_search(phase.calls, timeline.get_path(step)))
      continue;
    const model::CallPathId caller = trace.paths[timeline.get_path(step)].parent;
    messages.push_back({rank,
                        is_send,
                        trace.paths[caller].region,
                        {timeline.get_time(step), timeline.get_time(step + 1)}});
  }
}

/// How one rank's sends interleave with its receives.
struct SendPattern {
  std::vector<std::size_t> receive_counts;  // for each send, the receives before it
  std::size_t block_count = 0;              // sends that follow a send and work
  std::set<model::RegionId> callers;
  /// The fractions of the time that lie between a send and the next receive, and between a receive
  /// and the next send.
  double post_send_fraction = 0;
  double post_receive_fraction = 0;

  bool opens_exchange() const {
    return post_receive_fraction > 4 * post_send_fraction && post_receive_fraction > 0.4;
  }
  bool closes_exchange() const {
    return post_send_fraction > 4 * post_receive_fraction && post_send_fraction > 0.4;
  }
};

SendPattern get_send_pattern(std::span<const MessageEnd> messages) {
  SendPattern pattern;
  if (messages.empty()) return pattern;
  const auto length =
      static_cast<double>(messages.back().get_time() - messages.front().get_time() + 1);
  std::size_t receive_count = 0;
  const MessageEnd* previous = nullptr;
  for (const MessageEnd& message : messages) {
    pattern.callers.insert(message.caller);
    if (message.is_send) pattern.receive_counts.push_back(receive_count);
    if (!message.is_send) ++receive_count;
    if (previous != nullptr) {
      const double gap =
          static_cast<double>(std::max<model::Ticks>(0, message.call.begin - previous->call.end)) /
          length;
      if (message.is_send != previous->is_send) {
        (previous->is_send ? pattern.post_send_fraction : pattern.post_receive_fraction) += gap;
      } else if (message.is_send && 4 * gap * static_cast<double>(messages.size()) > 1) {
        ++pattern.block_count;
      }
    }
    previous = &message;
  }
  return pattern;
}

/// Returns how many messages of `lhs` cross one of `rhs`: each is sent before the other is
/// received.
std::size_t count_crossing_messages(const SendPattern& lhs, const SendPattern& rhs) {
  std::size_t count = 0;
  for (std::size_t send_index = 0; send_index < lhs.receive_counts.size(); ++send_index) {
    const std::size_t receive_index = lhs.receive_counts[send_index];
    if (receive_index < rhs.receive_counts.size() &&
        rhs.receive_counts[receive_index] <= send_index)
      ++count;
  }
  return count;
}

}  // namespace

std::optional<Phase::Kind> classify_two_rank_phase(const model::Trace& trace, const Phase& phase) {
  std::vector<MessageEnd> messages;
  for (const std::uint32_t rank : phase.ranks) add_first_messages(trace, phase, rank, messages);
  messages = trace.process_group.gather_records(std::move(messages));
  std::ranges::stable_sort(
      messages, {}, [](const MessageEnd& lhs) { return std::pair{lhs.rank, lhs.get_time()}; });
  const SendPattern lhs =
      get_send_pattern(std::ranges::equal_range(messages, phase.ranks[0], {}, &MessageEnd::rank));
  const SendPattern rhs =
      get_send_pattern(std::ranges::equal_range(messages, phase.ranks[1], {}, &MessageEnd::rank));
  const std::size_t send_count = lhs.receive_counts.size() + rhs.receive_counts.size();
  if (2 * (count_crossing_messages(lhs, rhs) + count_crossing_messages(rhs, lhs)) > send_count)
    return Phase::Kind::halo_exchange;
  if (lhs.callers != rhs.callers) return std::nullopt;
  if (lhs.block_count > 0 && rhs.block_count > 0 &&
      4 * (lhs.block_count + rhs.block_count) >= send_count)
    return Phase::Kind::pipeline;
  // In an ordered exchange one rank sends first, the other replies at once, and then both compute.
  if ((lhs.opens_exchange() && rhs.closes_exchange()) ||
      (rhs.opens_exchange() && lhs.closes_exchange()))
    return Phase::Kind::halo_exchange;
  return std::nullopt;
}

}  // namespace kappa::analysis
