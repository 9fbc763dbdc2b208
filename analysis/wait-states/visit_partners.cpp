#include "analysis/wait-states/visit_partners.h"

#include "analysis/focus.h"
#include "analysis/prefetch.h"
#include "analysis/remote_lookup.h"
#include "analysis/root-causes/sparse_time_accumulator.h"
#include "base/parallel.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;

struct PartnerQuery {
  model::Ticks begin;
  model::Ticks end;
  model::LocationId waiter;
  model::Step step;
  u32 send_row;  // the partner's link, for a late sender
  bool checks_partner_waiting;
};

constexpr std::size_t max_lookback_rows = 16;  // keeps the cost of a wait constant

/// Returns whether `partner` waited for a third location during at least half of the wait in
/// `query`.
bool is_partner_waiting(const model::Location& partner, const base::Column<Wait>& waits,
                        const PartnerQuery& query, u32 end_row) {
  model::Ticks wait_time = 0;
  const model::Ticks half = (query.end - query.begin + 1) / 2;
  for (std::size_t row = end_row; row > 0 && end_row - row < max_lookback_rows && wait_time < half;
       --row) {
    const Wait& wait = waits[row - 1];
    const model::Ticks begin = get_wait_begin(partner, waits, row - 1);
    if (begin + wait.get_length() <= query.begin) break;
    if (partner.links[wait.link_row].partner != query.waiter)
      wait_time += TimeSpan{query.begin, query.end}.get_overlap(begin, begin + wait.get_length());
  }
  return wait_time >= half;
}

/// Returns whether the partner's previous link is a blocking send to another location, from the
/// same function, that ended after the wait began.
bool is_partner_serving(const model::Trace& trace, const model::Location& partner,
                        const PartnerQuery& query) {
  if (query.send_row == base::none<u32> || query.send_row == 0) return false;

  const model::Link& previous_link = partner.links[query.send_row - 1];
  const model::Timeline& timeline = partner.timeline;
  return partner.get_envelope(previous_link).kind == model::LinkKind::send &&
         previous_link.completion_step == previous_link.post_step &&
         previous_link.post_step != query.step && previous_link.partner != query.waiter &&
         previous_link.partner != base::none<model::LocationId> &&
         trace.paths[timeline.get_path(previous_link.post_step)].parent ==
             trace.paths[timeline.get_path(query.step)].parent &&
         timeline.get_time(previous_link.post_step + 1) > query.begin;
}

/// Returns enough parts to keep all cores busy, while each has some hundred waits for each
/// location.
std::size_t get_part_count(const Waits& waits) {
  std::size_t total = 0;
  for (const base::Column<Wait>& location_waits : waits) total += location_waits.size();
  return std::clamp<std::size_t>(total / (256 * waits.size() + 1), 2, 32);
}

}  // namespace

PartnerCalls find_partner_calls(const model::Trace& trace, const Waits& waits,
                                WaitKinds chained_kinds) {
  const auto make_query = [&](model::LocationId id, u32 row) {
    const model::Location& location = trace.locations[id];
    const Wait& wait = waits[id][row];
    const model::Ticks begin = get_wait_begin(location, waits[id], row);
    return std::optional{AddressedQuery<PartnerQuery>{
        location.links[wait.link_row].partner,
        {begin, begin + wait.get_length(), id, wait.partner_step,
         wait.kind == WaitKind::late_sender ? location.links[wait.link_row].get_partner_row()
                                            : base::none<u32>,
         chained_kinds[base::to_index(wait.kind)]}}};
  };
  const auto answer_query = [&](model::LocationId id, const PartnerQuery& query) {
    const model::Location& partner = trace.locations[id];
    PartnerCall partner_call{static_cast<u32>(partner.timeline.get_path(query.step)), 0};
    if (query.checks_partner_waiting &&
        is_partner_waiting(partner, waits[id], query, waits.count_waits_before(id, query.step)))
      partner_call.marks |= partner_waiting;
    if (is_partner_serving(trace, partner, query)) partner_call.marks |= partner_serving;
    return partner_call;
  };
  const auto remote_calls = query_remote<PartnerCall>(
      trace, [&](model::LocationId id) { return waits[id].size(); }, make_query, answer_query);

  struct PathTime {
    model::CallPathId path;
    model::Ticks time;
  };
  PartnerCalls result{PerWaitValues(trace.locations.size())};
  model::for_each_location(
      trace, [&](model::LocationId id) { result.calls[id] = base::Column<u32>(waits[id].size()); });
  std::vector<std::vector<PathTime>> times_by_part(get_part_count(waits));
  base::for_each_index(times_by_part.size(), [&](std::size_t part) {
    std::vector<WaitRange> ranges;
    for (std::size_t location_index = 0; location_index < waits.size(); ++location_index) {
      const std::size_t size = waits[base::to_id<model::LocationId>(location_index)].size();
      ranges.push_back({base::to_id<model::LocationId>(location_index),
                        static_cast<u32>(size * part / times_by_part.size()),
                        static_cast<u32>(size * (part + 1) / times_by_part.size())});
    }
    SparseTimeAccumulator& sums = SparseTimeAccumulator::get_thread_instance(trace.paths.size());
    for_each_wait_by_time_slice(
        trace, waits, std::move(ranges), [&](model::LocationId id, u32 row) {
          const auto [to, query] = *make_query(id, row);
          const PartnerCall partner_call =
              trace.is_local(to) ? answer_query(to, query) : remote_calls[id][row];
          result.calls[id].prefetch(row);
          result.calls[id][row] = std::bit_cast<u32>(partner_call);
          sums.add_time(trace.locations[id].timeline.get_path(waits[id][row].step),
                        query.end - query.begin);
          sums.add_time(model::CallPathId{partner_call.path}, query.end - query.begin);
        });
    sums.drain_times([&](model::CallPathId path, model::Ticks time) {
      times_by_part[part].push_back({path, time});
    });
  });
  result.wait_time_by_path.resize(trace.paths.size());
  for (const auto& [path, time] : trace.process_group.gather_parts(times_by_part))
    result.wait_time_by_path[path] += time;
  return result;
}

}  // namespace kappa::analysis
