#include "recorder/archive/traffic_filter.h"

#include <algorithm>
#include <tuple>

namespace kappa::recorder {
namespace {

/// Consecutive messages of one thread in one channel, all recorded or all skipped.
struct TrafficRun {
  Word ticks;
  Word count;
  bool is_recorded;
  std::size_t thread;
  TrafficCount traffic;
};

/// A sequence that all its participants number identically: the messages from one rank to another
/// with one tag, or the collectives of a communicator.
struct Channel {
  std::size_t participant_count = 2;
  std::map<std::pair<std::size_t, RecordKind>, std::vector<TrafficRun>> sides;  // by rank
};
using ChannelKey = std::tuple<Word, std::size_t, std::size_t, std::uint32_t>;
using Interval = std::pair<Word, Word>;

std::vector<TrafficRun>& get_channel_side(std::map<ChannelKey, Channel>& channels,
                                          const ProcessImage& process, std::size_t rank,
                                          const TrafficCount& traffic) {
  const Word identity = process.get_header<CommunicatorDefinition>(traffic.communicator).identity;
  const auto peers = process.get_peers(traffic.communicator);
  const std::size_t peer = traffic.peer < peers.size() ? peers[traffic.peer] : 0;
  const bool collective = traffic.kind == RecordKind::skipped_collectives;
  Channel& channel = channels[collective ? ChannelKey{identity, SIZE_MAX, SIZE_MAX, 0}
                              : traffic.kind == RecordKind::skipped_sends
                                  ? ChannelKey{identity, rank, peer, traffic.tag}
                                  : ChannelKey{identity, peer, rank, traffic.tag}];
  if (collective) channel.participant_count = process.get_members(traffic.communicator).size();
  return channel.sides[{rank, traffic.kind}];
}

/// Returns the ranges of sequence numbers in `channel` that every participant recorded.
std::vector<Interval> intersect_recorded_intervals(Channel& channel) {
  std::map<Word, std::ptrdiff_t> changes;
  for (auto& [side, runs] : channel.sides) {
    std::ranges::stable_sort(runs, {}, &TrafficRun::ticks);
    Word number = 0;
    for (const TrafficRun& run : runs) {
      if (run.is_recorded) ++changes[number], --changes[number + run.count];
      number += run.count;
    }
  }
  std::vector<Interval> intervals;
  std::ptrdiff_t recording_count = 0;
  for (const auto& [number, change] : changes) {
    if (static_cast<std::size_t>(recording_count) == channel.participant_count)
      intervals.back().second = number;
    recording_count += change;
    if (static_cast<std::size_t>(recording_count) == channel.participant_count)
      intervals.emplace_back(number, number);
  }
  return intervals;
}

}  // namespace

bool TrafficFilter::should_keep(const TrafficCount& traffic) {
  std::vector<Segment>& pending_segments = segments_[make_key(traffic)];
  if (pending_segments.empty()) return false;
  const bool is_kept = pending_segments.back().is_kept;
  if (--pending_segments.back().count == 0) pending_segments.pop_back();
  return is_kept;
}

std::vector<std::vector<TrafficFilter>> compute_traffic_filters(const Job& job) {
  const auto has_paused = [](const ProcessImage& process) {
    return std::ranges::any_of(process.threads,
                               [](auto& thread) { return thread.state.has_paused; });
  };
  if (std::ranges::none_of(job.processes, has_paused)) return {};

  std::map<ChannelKey, Channel> channels;
  std::vector<std::vector<TrafficFilter>> filters(job.processes.size());
  for (std::size_t rank = 0; rank < filters.size(); ++rank) {
    const ProcessImage& process = job.processes[rank];
    filters[rank].resize(process.threads.size());
    for (std::size_t thread = 0; thread < process.threads.size(); ++thread) {
      std::map<TrafficFilter::Key, std::vector<TrafficRun>*> sides;
      EventReader events{process, thread};
      bool is_recorded = true;
      while (const auto event = events.read_event()) {
        if (event->get_kind() == RecordKind::pause) is_recorded = false;
        if (event->get_kind() == RecordKind::resume) is_recorded = true;
        const TrafficCount traffic = get_traffic_count(*event);
        if (traffic.count == 0) continue;
        std::vector<TrafficRun>*& runs = sides[TrafficFilter::make_key(traffic)];
        if (runs == nullptr) runs = &get_channel_side(channels, process, rank, traffic);
        if (runs->empty() || runs->back().is_recorded != is_recorded ||
            runs->back().thread != thread) {
          runs->push_back({events.get_ticks(), 0, is_recorded, thread, traffic});
        }
        runs->back().count += traffic.count;
      }
    }
  }

  for (auto& [name, channel] : channels) {
    const std::vector<Interval> intervals = intersect_recorded_intervals(channel);
    for (const auto& [side, runs] : channel.sides) {
      Word number = 0;
      auto interval = intervals.begin();
      for (const TrafficRun& run : runs) {
        const Word end = number + run.count;
        auto& segments =
            filters[side.first][run.thread].segments_[TrafficFilter::make_key(run.traffic)];
        while (run.is_recorded && number < end) {
          while (interval != intervals.end() && interval->second <= number) ++interval;
          const Interval next = interval != intervals.end() ? *interval : Interval{end, end};
          const bool is_inside = next.first <= number;
          const Word segment_end = std::min(end, is_inside ? next.second : next.first);
          segments.push_back({segment_end - number, is_inside});
          number = segment_end;
        }
        number = end;
      }
    }
  }
  for (auto& threads : filters) {
    for (TrafficFilter& thread : threads) {
      for (auto& [key, segments] : thread.segments_) std::ranges::reverse(segments);
    }
  }
  return filters;
}

}  // namespace kappa::recorder
