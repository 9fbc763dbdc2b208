#include <mutex>
#include <queue>

#include "analysis/link_order.h"
#include "analysis/matching/matching.h"
#include "analysis/matching/recording_intervals.h"
#include "analysis/scratch_array.h"
#include "base/containers/hash_tables.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;

bool is_sending_end(const model::Envelope& envelope) {
  return envelope.kind == model::LinkKind::send || envelope.kind == model::LinkKind::epoch_notice;
}
bool is_receiving_end(const model::Envelope& envelope) {
  return model::is_point_to_point(envelope.kind) && !is_sending_end(envelope);
}

struct PendingSend {
  model::Ticks time;
  model::LocationId location;
  u32 row;
  model::GroupId group;
  u32 tag;
};

/// The sends from one rank to another, in posting order.
struct SendBatch {
  u32 from;
  u32 to;
  const PendingSend* next;
  const PendingSend* end;
  u32 queued_count = 0;  // unmatched sends before `next`, held in channel queues
};

struct Outbox {
  base::Column<PendingSend> sends;
  std::vector<SendBatch> batches;
};

/// Tells the process that owns a send which receive matched it.
struct MatchReply {
  model::LocationId location;
  u32 row;
  model::LocationId partner;
  u32 partner_row;
};

Outbox group_sends_by_receiver(const model::Trace& trace, u32 rank) {
  ScratchArray<std::size_t> offset_storage{trace.ranks.size()};
  const std::span offsets{offset_storage.data(), trace.ranks.size()};
  Outbox outbox;
  std::size_t total = 0;
  for_each_rank_link(trace, rank, is_sending_end, [&](model::LocationId id, u32 row) {
    const u32 to = trace.locations[id].get_envelope(trace.locations[id].links[row]).peer;
    if (offsets[to]++ == 0) outbox.batches.push_back({rank, to});
    ++total;
  });
  outbox.sends = base::Column<PendingSend>(total);
  total = 0;
  for (SendBatch& batch : outbox.batches) {
    batch.next = outbox.sends.begin() + total;
    total += std::exchange(offsets[batch.to], total);
    batch.end = outbox.sends.begin() + total;
  }
  for_each_rank_link(trace, rank, is_sending_end, [&](model::LocationId id, u32 row) {
    const model::Location& location = trace.locations[id];
    const model::Envelope& envelope = location.get_envelope(location.links[row]);
    outbox.sends[offsets[envelope.peer]++] = {
        location.timeline.get_time(location.links[row].post_step), id, row, envelope.group,
        envelope.tag};
  });
  for (const SendBatch& batch : outbox.batches) offsets[batch.to] = 0;
  return outbox;
}

/// Matches the receives of one rank with the sends to it.
class ReceiveMatcher {
 public:
  ReceiveMatcher(model::Trace& trace, const RecordingIntervals& intervals, u32 rank,
                 std::vector<SendBatch> batches)
      : trace_{trace}, intervals_{intervals}, rank_{rank}, batches_{std::move(batches)} {
    std::ranges::sort(batches_, {}, &SendBatch::from);
  }

  void match_receives() {
    const auto has_no_envelope = [](const model::Envelope& envelope) {
      return is_receiving_end(envelope) && envelope.peer == base::none<u32>;
    };
    if (trace_.notes.get_count(model::TraceAnomaly::inferred_completion) != 0)
      infer_envelopes(has_no_envelope);
    ScratchArray<SendBatch*> batch_storage{trace_.ranks.size()};
    const std::span batch_by_sender{batch_storage.data(), trace_.ranks.size()};
    for (SendBatch& batch : batches_) batch_by_sender[batch.from] = &batch;
    for_each_rank_link(trace_, rank_, is_receiving_end, [&](model::LocationId id, u32 row) {
      model::Location& location = trace_.locations[id];
      model::Link& link = location.links[row];
      const model::Envelope& envelope = location.get_envelope(link);
      SendBatch* batch =
          envelope.peer != base::none<u32> ? batch_by_sender[envelope.peer] : nullptr;
      if (!queues_.empty() && row + 8 < location.links.size()) {
        const model::Envelope& later_envelope = location.get_envelope(location.links[row + 8]);
        queues_.prefetch({later_envelope.peer, later_envelope.group, later_envelope.tag});
      }
      const PendingSend* send = batch == nullptr     ? nullptr
                                : intervals_.empty() ? pop_send(*batch, envelope)
                                                     : pop_send_in_interval(*batch, location, link);
      if (send != nullptr) return connect_links(id, row, link, *send);
      if (envelope.peer != base::none<u32> && envelope.kind == model::LinkKind::receive)
        ++unmatched_receives;
      if (link.completion_step != base::none<model::Step> &&
          link.completion_step != std::exchange(last_unexplained_, link.completion_step)) {
        location.unexplained_time[location.timeline.get_path(link.completion_step)] +=
            location.timeline.get_duration(link.completion_step);
      }
    });
    for (const SendBatch& batch : batches_) {
      batch_by_sender[batch.from] = nullptr;
      unmatched_sends += batch.queued_count + (batch.end - batch.next);
    }
  }

  std::uint64_t unmatched_sends = 0;
  std::uint64_t unmatched_receives = 0;
  std::vector<MatchReply> remote_replies;

 private:
  using Channel = std::tuple<u32, model::GroupId, u32>;
  struct QueueNode {
    const PendingSend* send;
    u32 next;
  };
  struct Queue {
    u32 head;
    u32 tail;
  };

  void connect_links(model::LocationId id, u32 row, model::Link& link, const PendingSend& send) {
    link.partner = send.location;
    link.set_partner_row(send.row);
    if (!trace_.is_local(send.location))
      return remote_replies.push_back({send.location, send.row, id, row});
    model::Link& send_link = trace_.locations[send.location].links[send.row];
    send_link.partner = id;
    send_link.set_partner_row(row);
  }

  /// Returns the oldest unmatched send of the channel of `envelope`, or null. Sends of other
  /// channels that precede it in `batch` are moved to their channels' queues.
  const PendingSend* peek_send(SendBatch& batch, const model::Envelope& envelope) {
    if (batch.queued_count != 0) {
      const auto queue = queues_.find({batch.from, envelope.group, envelope.tag});
      if (queue != queues_.end()) return queue_nodes_[queue->second.head].send;
    }
    for (; batch.next != batch.end; ++batch.next, ++batch.queued_count) {
      if (batch.next->group == envelope.group && batch.next->tag == envelope.tag) return batch.next;
      if (batch.end - batch.next > 8)
        queues_.prefetch({batch.from, batch.next[8].group, batch.next[8].tag});
      const auto node = static_cast<u32>(queue_nodes_.size());
      queue_nodes_.push_back({batch.next, base::none<u32>});
      const auto [queue, is_inserted] =
          queues_.try_emplace({batch.from, batch.next->group, batch.next->tag}, Queue{node, node});
      if (!is_inserted) queue_nodes_[std::exchange(queue->second.tail, node)].next = node;
    }
    return nullptr;
  }

  const PendingSend* pop_send(SendBatch& batch, const model::Envelope& envelope) {
    const PendingSend* send = peek_send(batch, envelope);
    if (send == nullptr) return nullptr;
    if (send == batch.next) {
      if (batch.end - batch.next > 8 && trace_.is_local(batch.next[8].location))
        trace_.locations[batch.next[8].location].links.prefetch(batch.next[8].row, 0);
      base::prefetch_ahead(batch.next, 1);
      return batch.next++;
    }
    const auto queue = queues_.find({batch.from, envelope.group, envelope.tag});
    queue->second.head = queue_nodes_[queue->second.head].next;
    if (queue->second.head == base::none<u32>) queues_.erase(queue);
    if (queues_.empty()) queue_nodes_.clear();
    --batch.queued_count;
    return send;
  }

  /// Like `pop_send`, for a trace in which measurement was switched off, so that either end of a
  /// message may be missing.
  const PendingSend* pop_send_in_interval(SendBatch& batch, const model::Location& location,
                                          const model::Link& link) {
    const model::Envelope& envelope = location.get_envelope(link);
    const model::Ticks completion_time = location.timeline.get_time(link.completion_step + 1);
    const model::Ticks resume_time = intervals_.get_last_resume_time(rank_, completion_time);
    const PendingSend* send = nullptr;
    for (const PendingSend* next = nullptr; (next = peek_send(batch, envelope)) != nullptr;) {
      // Stop if the matching send was not recorded, because it preceded the sender's resumption.
      const std::pair channel_interval{Channel{batch.from, envelope.group, envelope.tag},
                                       intervals_.get_last_resume_time(batch.from, next->time)};
      if (next->time > completion_time &&
          (send != nullptr || (channel_interval.second != RecordingIntervals::no_resume_time &&
                               !synchronised_channels_.contains(channel_interval))))
        break;
      synchronised_channels_.insert(channel_interval);
      if (send != nullptr) ++unmatched_sends;  // received while recording was off
      send = pop_send(batch, envelope);
      if (send->time >= resume_time) break;
    }
    return send;
  }

  /// Returns, for each batch, the sends that no receive with a known envelope matches, latest
  /// first.
  template <class Predicate>
  std::vector<std::vector<const PendingSend*>> find_surplus_sends(Predicate has_no_envelope) const {
    absl::flat_hash_map<Channel, std::int64_t> receive_counts;
    for_each_rank_link(trace_, rank_, is_receiving_end, [&](model::LocationId id, u32 row) {
      const model::Envelope& envelope =
          trace_.locations[id].get_envelope(trace_.locations[id].links[row]);
      if (!has_no_envelope(envelope))
        ++receive_counts[{envelope.peer, envelope.group, envelope.tag}];
    });
    std::vector<std::vector<const PendingSend*>> surplus_sends(batches_.size());
    for (std::size_t batch_index = 0; batch_index < batches_.size(); ++batch_index) {
      for (const PendingSend* send = batches_[batch_index].next; send != batches_[batch_index].end;
           ++send) {
        const bool is_two_sided = trace_.groups[send->group].kind != model::Group::Kind::window;
        if (--receive_counts[{batches_[batch_index].from, send->group, send->tag}] < 0 &&
            is_two_sided)
          surplus_sends[batch_index].push_back(send);
      }
      std::ranges::reverse(surplus_sends[batch_index]);
    }
    return surplus_sends;
  }

  /// Gives each receive without an envelope that of the earliest surplus send. The receives that
  /// one call completes get different senders if possible, since a neighbour may be a whole
  /// iteration ahead.
  template <class Predicate>
  void infer_envelopes(Predicate has_no_envelope) {
    std::vector<std::vector<const PendingSend*>> surplus_sends =
        find_surplus_sends(has_no_envelope);
    using Head = std::pair<model::Ticks, std::size_t>;
    std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
    std::vector<std::size_t> used_batches(batches_.size());
    for (std::size_t batch_index = 0; batch_index < used_batches.size(); ++batch_index)
      used_batches[batch_index] = batch_index;
    const auto requeue_used_batches = [&] {
      for (const std::size_t batch_index : std::exchange(used_batches, {})) {
        if (!surplus_sends[batch_index].empty())
          heads.emplace(surplus_sends[batch_index].back()->time, batch_index);
      }
    };
    model::Step call = base::none<model::Step>;
    for_each_rank_link(trace_, rank_, has_no_envelope, [&](model::LocationId id, u32 row) {
      model::Location& location = trace_.locations[id];
      model::Link& link = location.links[row];
      if (link.completion_step == base::none<model::Step>) return;
      const model::Ticks completion_time = location.timeline.get_time(link.completion_step + 1);
      if (std::exchange(call, link.completion_step) != link.completion_step || heads.empty() ||
          heads.top().first > completion_time)
        requeue_used_batches();
      if (heads.empty() ||
          (link.completion_step == link.post_step && heads.top().first > completion_time))
        return;
      const std::size_t batch_index = used_batches.emplace_back(heads.top().second);
      heads.pop();
      const PendingSend& send = *surplus_sends[batch_index].back();
      surplus_sends[batch_index].pop_back();
      link.attributes.envelope = location.envelopes.size();
      location.envelopes.push_back({model::LinkKind::receive, true, true, false, send.group,
                                    batches_[batch_index].from, send.tag});
    });
  }

  model::Trace& trace_;
  const RecordingIntervals& intervals_;
  u32 rank_;
  std::vector<SendBatch> batches_;
  absl::flat_hash_map<Channel, Queue> queues_;
  base::Column<QueueNode> queue_nodes_;
  absl::flat_hash_set<std::pair<Channel, model::Ticks>>
      synchronised_channels_;  // with the sender's resume time
  model::Step last_unexplained_ = base::none<model::Step>;
};

/// Returns the batches by receiving rank. Batches from other processes point into `buffers`.
std::vector<std::vector<SendBatch>> distribute_sends(const model::Trace& trace,
                                                     const std::vector<Outbox>& outboxes,
                                                     std::vector<base::Bytes>& buffers) {
  struct Header {
    u32 from, to;
    std::size_t count;
  };
  std::vector<std::vector<SendBatch>> inboxes(trace.ranks.size());
  buffers.resize(trace.process_group.size());
  for (const Outbox& outbox : outboxes) {
    for (const SendBatch& batch : outbox.batches) {
      const model::LocationId to = trace.ranks[batch.to].first_location;
      if (trace.is_local(to)) {
        inboxes[batch.to].push_back(batch);
        continue;
      }
      base::Bytes& buffer = buffers[trace.get_owner(to)];
      base::pack_record(
          buffer, Header{batch.from, batch.to, static_cast<std::size_t>(batch.end - batch.next)});
      for (const PendingSend* send = batch.next; send != batch.end; ++send)
        base::pack_record(buffer, *send);
    }
  }
  buffers = trace.process_group.exchange_batches(std::move(buffers));
  for (std::string_view unread_bytes : buffers) {
    while (!unread_bytes.empty()) {
      const auto header = base::unpack_record<Header>(unread_bytes);
      const auto* first = reinterpret_cast<const PendingSend*>(unread_bytes.data());
      inboxes[header.to].push_back({header.from, header.to, first, first + header.count});
      unread_bytes.remove_prefix(header.count * sizeof(PendingSend));
    }
  }
  return inboxes;
}

}  // namespace

void match_point_to_point(model::Trace& trace, model::Notes& notes) {
  const RecordingIntervals intervals{trace};
  std::vector<Outbox> outboxes(trace.ranks.size());
  model::for_each_rank(trace,
                       [&](u32 rank) { outboxes[rank] = group_sends_by_receiver(trace, rank); });
  std::vector<base::Bytes> buffers;
  std::vector<std::vector<SendBatch>> inboxes = distribute_sends(trace, outboxes, buffers);

  std::mutex mutex;
  std::vector<base::Bytes> replies(trace.process_group.size());
  model::for_each_rank(trace, [&](u32 rank) {
    ReceiveMatcher matcher{trace, intervals, rank, std::move(inboxes[rank])};
    matcher.match_receives();
    const std::lock_guard lock{mutex};
    notes.add_anomaly(model::TraceAnomaly::unmatched_send, matcher.unmatched_sends);
    notes.add_anomaly(model::TraceAnomaly::unmatched_receive, matcher.unmatched_receives);
    for (const MatchReply& reply : matcher.remote_replies)
      base::pack_record(replies[trace.get_owner(reply.location)], reply);
  });
  for (const base::Bytes& buffer : trace.process_group.exchange_batches(std::move(replies))) {
    for (std::string_view unread_bytes = buffer; !unread_bytes.empty();) {
      const auto reply = base::unpack_record<MatchReply>(unread_bytes);
      model::Link& send_link = trace.locations[reply.location].links[reply.row];
      send_link.partner = reply.partner;
      send_link.set_partner_row(reply.partner_row);
    }
  }
}

}  // namespace kappa::analysis
