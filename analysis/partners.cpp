#include "analysis/partners.h"

#include "analysis/link_order.h"

namespace kappa::analysis {

PartnerIndex::PartnerIndex(model::Trace& trace)
    : trace_{trace}, arrivals_(trace.collective_instances.size()) {
  std::ranges::fill(trace.collective_instances, model::Trace::ParticipantCounts{});
  find_arrivals();
  update_remote_signals();
}

// Finds the last signaller of each collective instance. A tie goes to the lower location id.
void PartnerIndex::find_arrivals() {
  std::vector<bool> is_shared(trace_.process_group.is_single_process() ? 0 : arrivals_.size());
  for (std::size_t location_index = 0; location_index < trace_.locations.size(); ++location_index) {
    const model::Location& location =
        trace_.locations[base::to_id<model::LocationId>(location_index)];
    if (!has_links(location, [](const model::Envelope& envelope) {
          return model::is_collective(envelope.kind);
        }))
      continue;
    for (const model::Link& link : location.links) {
      const model::Envelope& envelope = location.get_envelope(link);
      if (!model::is_collective(envelope.kind) || !link.has_collective_index()) continue;
      if (envelope.is_waiter && link.completion_step != base::none<model::Step>)
        ++trace_.collective_instances[link.get_awaited_collective_index()].local_waiter_count;
      if (!envelope.is_signaller) continue;
      const model::Ticks time_offset =
          location.timeline.get_time(link.post_step) - trace_.begin + 1;
      if (time_offset > arrivals_[link.get_collective_index()].time_offset)
        arrivals_[link.get_collective_index()] = {
            time_offset, base::to_id<model::LocationId>(location_index), link.post_step};
      ++trace_.collective_instances[link.get_collective_index()].signaller_count;
      if (!is_shared.empty() && !model::is_team_collective(envelope.kind))
        is_shared[link.get_collective_index()] = true;
    }
  }
  if (!trace_.process_group.is_single_process()) share_arrivals(is_shared);
}

void PartnerIndex::share_arrivals(const std::vector<bool>& is_shared) {
  struct PartialArrival {
    Arrival latest;
    std::uint32_t collective_index;
    std::uint32_t signaller_count;
  };
  constexpr std::size_t block_size = 1 << 16;
  for (std::size_t first = 0; first < arrivals_.size(); first += block_size) {
    std::vector<PartialArrival> local_arrivals;
    for (std::size_t collective_index = first;
         collective_index < std::min(first + block_size, arrivals_.size()); ++collective_index) {
      if (!is_shared[collective_index]) continue;
      local_arrivals.push_back(
          {std::exchange(arrivals_[collective_index], {}),
           static_cast<std::uint32_t>(collective_index),
           std::exchange(trace_.collective_instances[collective_index].signaller_count, 0)});
    }
    for (const PartialArrival& partial :
         trace_.process_group.gather_records(std::move(local_arrivals))) {
      if (partial.latest.time_offset > arrivals_[partial.collective_index].time_offset)
        arrivals_[partial.collective_index] = partial.latest;
      trace_.collective_instances[partial.collective_index].signaller_count +=
          partial.signaller_count;
    }
  }
}

void PartnerIndex::update_remote_signals() {
  remote_signals_.clear();
  remote_signals_ = query_remote<PartnerSignal>(
      trace_, [&](model::LocationId id) { return trace_.locations[id].links.size(); },
      [&](model::LocationId id, std::uint32_t row) -> std::optional<AddressedQuery<SignalQuery>> {
        const model::Location& location = trace_.locations[id];
        const model::Link& link = location.links[row];
        if (link.partner == base::none<model::LocationId> ||
            model::is_collective(location.get_envelope(link).kind))
          return {};
        return AddressedQuery<SignalQuery>{link.partner, make_query(location, link)};
      },
      [&](model::LocationId id, const SignalQuery& query) { return answer_query(id, query); });
}

}  // namespace kappa::analysis
