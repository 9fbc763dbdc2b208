// Batched queries to locations that other analysis processes own.
#pragma once

#include <bit>
#include <optional>
#include <utility>

#include "model/trace.h"

namespace kappa::analysis {

template <class Query>
struct AddressedQuery {
  model::LocationId target;
  Query query;
};

/// A sparse array of one location's replies, indexed by query number. A bitmap and one prefix count
/// for each 64 entries cost 1.5 bits an index.
template <class Reply>
class ReplyTable {
 public:
  /// `query_index` must be greater than in the previous call.
  void add_reply(std::uint32_t query_index, const Reply& value) {
    while (blocks_.size() <= query_index / 64)
      blocks_.push_back({0, static_cast<std::uint32_t>(replies_.size())});
    blocks_.back().bitmap |= std::uint64_t{1} << query_index % 64;
    replies_.push_back(value);
  }
  /// `query_index` must have been added.
  const Reply& operator[](std::uint32_t query_index) const {
    const Block block = blocks_[query_index / 64];
    return replies_[block.prefix_count +
                    std::popcount(block.bitmap & ((std::uint64_t{1} << query_index % 64) - 1))];
  }

 private:
  struct [[gnu::packed]] Block {
    std::uint64_t bitmap;
    std::uint32_t prefix_count;
  };
  base::Column<Block> blocks_;
  base::Column<Reply> replies_;
};

/// Sends each query whose target is remote to the target's process, and returns the replies by
/// querying location. The result is empty if there is only one process. Collective.
///
/// A local location `id` has `count_queries(id)` query indices. `make_query(id, query_index)`
/// returns an optional `AddressedQuery`, and `answer_query(target, query)` returns the reply of a
/// local target.
template <class Reply, class Counter, class QueryFactory, class Responder>
base::Table<model::LocationId, ReplyTable<Reply>> query_remote(const model::Trace& trace,
                                                               Counter count_queries,
                                                               QueryFactory make_query,
                                                               Responder answer_query) {
  if (trace.process_group.is_single_process()) return {};
  using Request =
      typename std::invoke_result_t<QueryFactory, model::LocationId, std::uint32_t>::value_type;
  struct PendingQuery {
    model::LocationId id;
    std::uint32_t query_index;
    unsigned process;
  };
  constexpr std::size_t max_pending_queries = 1 << 16;  // limits the buffers' memory
  base::Table<model::LocationId, ReplyTable<Reply>> replies_by_location(trace.locations.size());
  std::size_t location_index = 0;
  std::uint32_t query_index = 0;
  do {
    std::vector<PendingQuery> pending_queries;
    std::vector<base::Bytes> batches(trace.process_group.size());
    while (location_index < trace.locations.size() &&
           pending_queries.size() < max_pending_queries) {
      const auto id = base::to_id<model::LocationId>(location_index);
      if (!trace.is_local(id) || query_index == count_queries(id)) {
        ++location_index;
        query_index = 0;
        continue;
      }
      if (const std::optional<Request> request = make_query(id, query_index);
          request && !trace.is_local(request->target)) {
        pending_queries.push_back({id, query_index, trace.get_owner(request->target)});
        base::pack_record(batches[pending_queries.back().process], *request);
      }
      ++query_index;
    }
    batches = trace.process_group.exchange_batches(std::move(batches));
    for (base::Bytes& batch : batches) {
      base::Bytes replies;
      for (std::string_view unread_bytes = batch; !unread_bytes.empty();) {
        const auto request = base::unpack_record<Request>(unread_bytes);
        base::pack_record<Reply>(replies, answer_query(request.target, request.query));
      }
      batch = std::move(replies);
    }
    batches = trace.process_group.exchange_batches(std::move(batches));
    std::vector<std::string_view> replies{batches.begin(), batches.end()};
    for (const PendingQuery& pending_query : pending_queries)
      replies_by_location[pending_query.id].add_reply(
          pending_query.query_index, base::unpack_record<Reply>(replies[pending_query.process]));
  } while (
      trace.process_group.reduce_value(location_index < trace.locations.size(), std::logical_or{}));
  return replies_by_location;
}

}  // namespace kappa::analysis
