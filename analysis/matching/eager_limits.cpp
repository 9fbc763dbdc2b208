// A send whose receive is posted late shows the protocol: it either returns first, and is eager, or
// lasts until the receive is posted. The limit is the size that misclassifies the fewest of them.
#include "analysis/matching/eager_limits.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/remote_lookup.h"
#include "model/parameters.h"
#include "model/reserved_tags.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

/// The votes of one location's sends of one size.
struct SendObservation {
  u64 bytes;
  std::int32_t eager_votes;  // negative for sends that waited
  bool crosses_nodes;
};

/// Selects evenly spaced runs of consecutive links. A fixed stride could alias with a loop's
/// period.
class LinkSample {
 public:
  explicit LinkSample(const model::Trace& trace)
      : trace_{trace},
        max_size_{
            static_cast<u32>(std::max<std::size_t>(4, 2048 / trace.ranks.size()) * run_length)} {}

  u32 get_size(model::LocationId id) const { return std::min(count_links(id), max_size_); }
  const model::Link& get_link(model::LocationId id, u32 sample_index) const {
    const u32 stride = std::max(count_links(id) / (max_size_ / run_length), run_length);
    return trace_.locations[id]
        .links[sample_index / run_length * stride + sample_index % run_length];
  }

 private:
  static constexpr u32 run_length = 32;
  u32 count_links(model::LocationId id) const { return trace_.locations[id].links.size(); }

  const model::Trace& trace_;
  u32 max_size_;
};

bool is_standard_send(const model::Location& location, const model::Link& link) {
  const model::Envelope& envelope = location.get_envelope(link);
  return envelope.kind == model::LinkKind::send && envelope.is_waiter &&
         !envelope.is_guaranteed_dependency && !model::is_reserved_tag(envelope.tag) &&
         envelope.peer != location.rank && link.completion_step != base::none<model::Step> &&
         link.partner != base::none<model::LocationId>;
}

/// Whether the call that completes `link` can have waited for nothing else.
bool is_sole_completion(const model::Location& location, const model::Link& link,
                        model::Role role) {
  if (role != model::Role::mpi_wait) return role == model::Role::mpi_send;
  return std::ranges::equal_range(location.completions, link.completion_step, {}, [&](u32 row) {
           return location.links[row].completion_step;
         }).size() == 1;
}

/// Returns 1 if the send was eager, -1 if it waited for the receive that was posted at `post_time`,
/// or 0 if that is unknown.
int classify_send(const model::Trace& trace, const model::Location& location,
                  const model::Link& link, model::Ticks post_time) {
  const model::Role role = trace.get_region(location.timeline.get_path(link.completion_step)).role;
  if (role == model::Role::mpi_other) return 0;  // MPI_Request_free does not wait for completion
  if (location.timeline.get_time(link.completion_step + 1) < post_time) return 1;
  // An eager send can take some microseconds, in which the receive is posted by coincidence.
  const bool is_blocked =
      post_time - location.timeline.get_time(link.completion_step) > trace.to_ticks(50e-6);
  return is_blocked && is_sole_completion(location, link, role) ? -1 : 0;
}

std::vector<SendObservation> observe_sends(const model::Trace& trace) {
  const LinkSample sample{trace};
  const auto get_post_time = [&](model::LocationId id, u32 row) {
    return trace.locations[id].timeline.get_time(trace.locations[id].links[row].get_first_step());
  };
  const auto remote_post_times = query_remote<model::Ticks>(
      trace, [&](model::LocationId id) { return sample.get_size(id); },
      [&](model::LocationId id, u32 sample_index) -> std::optional<AddressedQuery<u32>> {
        const model::Link& link = sample.get_link(id, sample_index);
        if (!is_standard_send(trace.locations[id], link)) return {};
        return AddressedQuery<u32>{link.partner, link.get_partner_row()};
      },
      get_post_time);
  std::vector<std::vector<SendObservation>> observations(trace.locations.size());
  model::for_each_location(trace, [&](model::LocationId id) {
    const model::Location& location = trace.locations[id];
    std::map<std::pair<u64, bool>, std::int32_t> votes;
    for (u32 sample_index = 0; sample_index < sample.get_size(id); ++sample_index) {
      const model::Link& link = sample.get_link(id, sample_index);
      if (!is_standard_send(location, link)) continue;
      const model::Ticks post_time = trace.is_local(link.partner)
                                         ? get_post_time(link.partner, link.get_partner_row())
                                         : remote_post_times[id][sample_index];
      const model::Envelope& envelope = location.get_envelope(link);
      if (const int vote = classify_send(trace, location, link, post_time); vote != 0)
        votes[{envelope.bytes, trace.crosses_nodes(location.rank, envelope.peer)}] += vote;
    }
    for (const auto& [key, count] : votes)
      observations[base::to_index(id)].push_back({key.first, count, key.second});
  });
  return trace.process_group.gather_parts(observations);
}

std::optional<u64> get_measured_limit(const model::Trace& trace, const char* property) {
  u64 bytes = 0;
  const auto entry = trace.properties.find(property);
  if (entry == trace.properties.end() || !absl::SimpleAtoi(entry->second, &bytes)) return {};
  return std::min<u64>(bytes, UINT32_MAX);
}

/// Returns the largest eager size on the paths that cross nodes, or on those that do not.
u64 fit_limit(const std::vector<SendObservation>& observations, bool crosses_nodes,
              std::optional<u64> measured_limit) {
  // The bounds of the limit before any send is seen. A few outliers do not overrule them.
  constexpr std::int64_t bound_votes = 3;
  std::map<u64, std::int64_t> votes;
  votes[measured_limit.value_or(64)] += bound_votes;
  votes[measured_limit ? *measured_limit + 1 : model::max_eager_bytes] -=
      measured_limit ? bound_votes : 1;
  for (const SendObservation& observation : observations) {
    if (observation.crosses_nodes == crosses_nodes)
      votes[observation.bytes] += observation.eager_votes;
  }
  std::erase_if(votes, [](const auto& entry) { return entry.second == 0; });
  // The prefix of sizes with the highest sum of votes is eager.
  auto first_blocking = votes.begin();
  u64 last_eager = 0;
  std::int64_t sum = 0;
  std::int64_t max_sum = 0;
  for (auto entry = votes.begin(); entry != votes.end(); ++entry) {
    if ((sum += entry->second) <= max_sum) continue;
    max_sum = sum;
    last_eager = entry->first;
    first_blocking = std::next(entry);
  }
  if (first_blocking == votes.end() || first_blocking->first == 0) return last_eager;
  const double geometric_mean =
      std::sqrt(static_cast<double>(last_eager) * static_cast<double>(first_blocking->first));
  return std::clamp(static_cast<u64>(geometric_mean), last_eager + 1, first_blocking->first) - 1;
}

}  // namespace

model::EagerLimits estimate_eager_limits(const model::Trace& trace) {
  const std::vector<SendObservation> observations = observe_sends(trace);
  const u64 within_node = fit_limit(
      observations, false, get_measured_limit(trace, model::eager_limit_within_node_property));
  if (std::ranges::all_of(
          trace.ranks, [&](const model::Rank& rank) { return rank.node == trace.ranks[0].node; })) {
    return {within_node, within_node};
  }
  return {within_node,
          fit_limit(observations, true,
                    get_measured_limit(trace, model::eager_limit_across_nodes_property))};
}

}  // namespace kappa::analysis
