// The members of a group make its collective calls in the same order, so their n-th calls form one
// collective instance. If measurement was switched off, numbering restarts in each recording
// interval.
#include <fmt/format.h>

#include <map>

#include "analysis/link_order.h"
#include "analysis/matching/matching.h"
#include "analysis/matching/recording_intervals.h"
#include "base/containers/hash_tables.h"
#include "base/input_error.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;
using CollectiveSequence = std::pair<model::GroupId, u32>;  // a group and a recording interval

bool is_team_envelope(const model::Envelope& envelope) {
  return model::is_team_collective(envelope.kind);
}
bool is_mpi_envelope(const model::Envelope& envelope) {
  return (model::is_collective(envelope.kind) && !is_team_envelope(envelope)) ||
         envelope.kind == model::LinkKind::scan;
}

/// The number of calls that one member makes in one `CollectiveSequence`.
struct Membership {
  model::GroupId group;
  u32 interval_index;
  u32 rank;
  u32 count = 0;
};

/// One of a member's first synchronising calls in a recording interval.
struct InitialCall {
  model::GroupId group;
  u32 interval_index;
  u32 rank;
  u32 sequence_number;
  model::Ticks enter;
  model::Ticks leave;
};

class CollectiveMatcher {
 public:
  explicit CollectiveMatcher(model::Trace& trace)
      : trace_{trace},
        intervals_{trace},
        members_(trace.locations.size()),
        initial_calls_(trace.locations.size()) {}

  void match_links(model::Notes& notes) {
    model::for_each_location(trace_, [&](model::LocationId id) { number_links(id); });
    align_intervals();
    assign_index_ranges(notes);
    model::for_each_location(
        trace_, [&](model::LocationId id) { assign_collective_indices(trace_.locations[id]); });
  }

 private:
  struct Layout {
    u32 first_index = 0;
    u32 count = 0;
    u32 min_count = base::none<u32>;
    std::size_t member_count = 0;
  };

  CollectiveSequence get_sequence(const model::Location& location, const model::Link& link) const {
    const model::Envelope& envelope = location.get_envelope(link);
    if (intervals_.empty() || envelope.kind == model::LinkKind::finalize)
      return {envelope.group, 0};
    return {envelope.group, intervals_.get_interval_index(
                                location.rank, location.timeline.get_time(link.get_first_step()))};
  }

  /// Gives each team collective of `thread` its sequence number. On a rank's first thread, also
  /// numbers the rank's MPI collectives.
  void number_links(model::LocationId thread) {
    const u32 rank = trace_.locations[thread].rank;
    std::vector<Membership>& members = members_[base::to_index(thread)];
    absl::flat_hash_map<CollectiveSequence, std::size_t> membership_indices;
    CollectiveSequence last_sequence{base::none<model::GroupId>, 0};
    std::size_t membership_index = 0;
    const auto number_link = [&](model::LocationId id, u32 row) {
      model::Location& location = trace_.locations[id];
      model::Link& link = location.links[row];
      const CollectiveSequence sequence = get_sequence(location, link);
      if (sequence != last_sequence) {
        last_sequence = sequence;
        membership_index = membership_indices.try_emplace(sequence, members.size()).first->second;
        if (membership_index == members.size())
          members.push_back({sequence.first, sequence.second, rank});
      }
      link.set_match_key(members[membership_index].count++);
      if (sequence.second != 0 && link.get_match_key() < 256 &&
          model::is_synchronizing_collective(location.get_envelope(link)) &&
          link.completion_step == link.post_step) {
        initial_calls_[base::to_index(thread)].push_back(
            {sequence.first, sequence.second, rank, link.get_match_key(),
             location.timeline.get_time(link.completion_step),
             location.timeline.get_time(link.completion_step + 1)});
      }
    };
    if (thread == trace_.ranks[rank].first_location)
      for_each_rank_link(trace_, rank, is_mpi_envelope, number_link);
    const model::Location& location = trace_.locations[thread];
    if (!has_links(location, is_team_envelope)) return;
    for (u32 row = 0; row < location.links.size(); ++row) {
      if (is_team_envelope(location.get_envelope(location.links[row]))) number_link(thread, row);
    }
  }

  /// Ranks resume recording at different times, so some record calls that others miss. The latest
  /// of the members' first calls was recorded by all; each member's matching call is the one that
  /// ends nearest to it. Earlier calls are counted in `extra_call_counts_` and stay unmatched.
  void align_intervals() {
    std::map<CollectiveSequence, std::map<u32, std::vector<InitialCall>>> calls_by_sequence;
    for (const InitialCall& initial_call : trace_.process_group.gather_parts(initial_calls_)) {
      if (trace_.groups[initial_call.group].kind != model::Group::Kind::team)
        calls_by_sequence[{initial_call.group, initial_call.interval_index}][initial_call.rank]
            .push_back(initial_call);
    }
    for (const auto& [sequence, by_rank] : calls_by_sequence) {
      const InitialCall* latest = nullptr;
      for (const auto& [rank, calls] : by_rank) {
        if (latest == nullptr || calls[0].enter > latest->enter) latest = calls.data();
      }
      std::map<u32, u32> sequence_numbers;
      u32 min_number = base::none<u32>;
      for (const auto& [rank, calls] : by_rank) {
        sequence_numbers[rank] =
            std::ranges::min(calls, {}, [&](const InitialCall& call) {
              return std::pair{call.leave < latest->enter, std::abs(call.leave - latest->leave)};
            }).sequence_number;
        min_number = std::min(min_number, sequence_numbers[rank]);
      }
      for (const auto& [rank, number] : sequence_numbers)
        extra_call_counts_[{sequence, rank}] = number - min_number;
    }
  }

  u32 get_extra_call_count(const CollectiveSequence& sequence, u32 rank) const {
    const auto entry = extra_call_counts_.find({sequence, rank});
    return entry == extra_call_counts_.end() ? 0 : entry->second;
  }

  /// Gives each sequence a range of collective indices, and notes the instances that lack members.
  void assign_index_ranges(model::Notes& notes) {
    for (const Membership& member : trace_.process_group.gather_parts(members_)) {
      const CollectiveSequence sequence{member.group, member.interval_index};
      Layout& layout = layouts_[sequence];
      const u32 count = member.count - get_extra_call_count(sequence, member.rank);
      layout.count = std::max(layout.count, count);
      layout.min_count = std::min(layout.min_count, count);
      ++layout.member_count;
    }
    std::uint64_t total = 0;
    for (auto& [sequence, layout] : layouts_) {
      const model::Group& group = trace_.groups[sequence.first];
      if (group.first_side_size != 0) total += total % 2;
      layout.first_index = static_cast<u32>(total);
      total += std::uint64_t{layout.count} * (group.first_side_size != 0 ? 2 : 1);
      if (trace_.process_group.get_rank() == 0) {
        notes.add_anomaly(
            model::TraceAnomaly::incomplete_collective,
            layout.count - (layout.member_count < group.members.size() ? 0 : layout.min_count));
      }
    }
    if (total >= base::none<u32>) {
      throw base::InputError{
          fmt::format("{}: the trace has more than {} collective operations, Kappa's limit.",
                      trace_.anchor_path, base::none<u32>)};
    }
    trace_.collective_instances = base::Column<model::Trace::ParticipantCounts>(total);
  }

  // Replaces sequence numbers by collective indices. Each side of an inter-communicator gets its
  // own id, and depends on the other side's.
  void assign_collective_indices(model::Location& location) const {
    const u32 rank = location.rank;
    CollectiveSequence last_sequence{base::none<model::GroupId>, 0};
    u32 first_index = 0, extra_call_count = 0, side_count = 1;
    for (model::Link& link : location.links) {
      if (!model::is_collective(location.get_envelope(link).kind) &&
          location.get_envelope(link).kind != model::LinkKind::scan)
        continue;
      if (const CollectiveSequence sequence = get_sequence(location, link);
          sequence != last_sequence) {
        last_sequence = sequence;
        const model::Group& group = trace_.groups[sequence.first];
        side_count = group.first_side_size != 0 ? 2 : 1;
        const bool is_second_side =
            side_count == 2 &&
            !std::ranges::contains(std::span{group.members}.first(group.first_side_size), rank);
        first_index = layouts_.at(sequence).first_index + (is_second_side ? 1 : 0);
        extra_call_count = get_extra_call_count(sequence, rank);
      }
      const u32 sequence_number = link.get_match_key();
      link.set_collective_index(sequence_number < extra_call_count
                                    ? base::none<u32>
                                    : first_index +
                                          (sequence_number - extra_call_count) * side_count);
      link.attributes.is_intercommunicator = side_count == 2;
    }
  }

  model::Trace& trace_;
  RecordingIntervals intervals_;
  std::vector<std::vector<Membership>> members_;
  std::vector<std::vector<InitialCall>> initial_calls_;
  absl::flat_hash_map<std::pair<CollectiveSequence, u32>, u32> extra_call_counts_;
  std::map<CollectiveSequence, Layout> layouts_;
};

}  // namespace

void match_collectives(model::Trace& trace, model::Notes& notes) {
  CollectiveMatcher{trace}.match_links(notes);
}

}  // namespace kappa::analysis
