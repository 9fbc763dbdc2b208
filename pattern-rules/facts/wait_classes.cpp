#include "pattern-rules/facts/wait_classes.h"

#include "analysis/profile/path_times.h"
#include "analysis/wait-states/visit_partners.h"
#include "base/containers/recurring_map.h"
#include "base/distributed/keyed_sums.h"
#include "model/reserved_tags.h"

namespace kappa::pattern_rules {
namespace {

using ClassSums = base::KeyedSums<4, WaitSum>;  // by path, kind, marks and chain index
using ClassKey = ClassSums::Key;
using DetailSums = base::KeyedSums<6, model::Ticks>;  // by class, then a Detail and its value
enum class Detail : char { rank, partner_rank, partner_path, start_path };

/// Classifies and sums the waits of one location.
class WaitClassifier {
 public:
  WaitClassifier(const model::Trace& trace, model::LocationId id, const WaitRuleSelector& selector)
      : trace_{trace}, id_{id}, location_{trace.locations[id]}, selector_{selector} {}

  /// Adds `counted_time`, the part of `wait` within the focus, and returns the wait's
  /// location-local class index.
  std::uint32_t add_wait(const analysis::Wait& wait, model::CallPathId path, model::Ticks begin,
                         model::Ticks counted_time, analysis::PartnerCall partner_call) {
    const model::Link& link = location_.links[wait.link_row];
    const std::uint8_t marks = wait.marks | partner_call.marks;
    const ClassKey key{base::to_key(path), base::to_key(wait.kind), marks,
                       selector_.used_facts[base::to_index(wait.kind)] == 0
                           ? base::none<std::uint32_t>
                           : select_rule(wait, path, marks)};
    const bool has_separate_start =
        link.post_step != base::none<model::Step> && link.post_step != wait.step;
    const model::CallPathId start = has_separate_start ? location_.timeline.get_path(link.post_step)
                                                       : base::none<model::CallPathId>;
    const DetailKey detail_key{key, base::to_key(link.partner), partner_call.path,
                               base::to_key(start)};
    DetailSum& detail_sum = detail_sums_.find_or_insert(
        detail_key, (key[0] * std::uint64_t{4099} + detail_key.partner) * 8191 +
                        detail_key.partner_path * 32 + key[2]);
    if (detail_sum.lost_time == 0) {
      detail_sum.class_index = classes_.try_emplace(key, classes_.size()).first->second;
      sums_.resize(classes_.size());
    }
    detail_sum.lost_time += counted_time;

    WaitSum& sum = sums_[detail_sum.class_index];
    sum.lost_time += counted_time;
    ++sum.count;
    if (counted_time > sum.longest_wait.end - sum.longest_wait.begin) {
      sum.longest_wait = {id_, link.partner, begin, begin + counted_time};
      sum.longest_wait_facts = get_wait_facts(wait);
    }
    return detail_sum.class_index;
  }

  /// Adds this location's sums to `classes` and `details`, and returns the key of each local class.
  std::vector<ClassKey> flush_sums(ClassSums& classes, DetailSums& details) {
    ClassSums::PartialSums class_part;
    std::vector<ClassKey> class_keys(sums_.size());
    for (const auto& [key, class_index] : classes_) {
      class_part[key] = sums_[class_index];
      class_keys[class_index] = key;
    }
    classes.add_partial_sums(class_part);
    DetailSums::PartialSums part;
    for (const auto& entry : detail_sums_.get_entries()) {
      const DetailKey& detail_key = entry.key;
      const auto add_detail_time = [&, key = detail_key.key](Detail detail, std::uint32_t value) {
        if (value == base::none<std::uint32_t>) return;
        part[{key[0], key[1], key[2], key[3], base::to_key(detail), value}] +=
            entry.value.lost_time;
      };
      add_detail_time(Detail::rank, location_.rank);
      add_detail_time(Detail::partner_rank,
                      get_location_rank(model::LocationId{detail_key.partner}));
      add_detail_time(Detail::partner_path, detail_key.partner_path);
      add_detail_time(Detail::start_path, detail_key.start_path);
    }
    details.add_partial_sums(part);
    return class_keys;
  }

 private:
  struct DetailKey {
    ClassKey key;
    std::uint32_t partner, partner_path, start_path;

    bool operator==(const DetailKey&) const = default;
    template <class Hash>
    friend Hash AbslHashValue(Hash hash, const DetailKey& detail_key) {
      return Hash::combine(std::move(hash), detail_key.key, detail_key.partner,
                           detail_key.partner_path, detail_key.start_path);
    }
  };
  struct DetailSum {
    std::uint32_t class_index;
    model::Ticks lost_time;
  };

  std::uint32_t get_location_rank(model::LocationId location) const {
    return location == base::none<model::LocationId> ? base::none<std::uint32_t>
                                                     : trace_.locations[location].rank;
  }

  WaitFacts get_wait_facts(const analysis::Wait& wait) const {
    const model::Link& link = location_.links[wait.link_row];
    const model::Envelope& envelope = location_.get_envelope(link);
    return {static_cast<double>(envelope.bytes),
            model::is_message(envelope.kind) && !model::is_reserved_tag(envelope.tag)
                ? static_cast<double>(envelope.tag)
                : -1,
            trace_.to_seconds(wait.get_length()),
            static_cast<double>(location_.rank),
            static_cast<double>(location_.thread),
            static_cast<double>(static_cast<std::int32_t>(get_location_rank(link.partner)))};
  }

  std::uint32_t select_rule(const analysis::Wait& wait, model::CallPathId path,
                            std::uint8_t marks) {
    constexpr std::size_t max_cache_size = 4096;
    WaitFacts facts = get_wait_facts(wait);
    for (std::size_t fact = 0; fact < facts.size(); ++fact) {
      if ((selector_.used_facts[base::to_index(wait.kind)] >> fact & 1) == 0) facts[fact] = 0;
    }
    if (rule_cache_.size() == max_cache_size) rule_cache_.clear();
    const auto [entry, is_inserted] =
        rule_cache_.try_emplace({{base::to_key(path), base::to_key(wait.kind), marks, 0}, facts});
    if (is_inserted) entry->second = selector_.choose_rule(path, wait.kind, marks, facts);
    return entry->second;
  }

  const model::Trace& trace_;
  model::LocationId id_;
  const model::Location& location_;
  const WaitRuleSelector& selector_;
  base::RecurringMap<DetailKey, DetailSum> detail_sums_;
  absl::flat_hash_map<ClassKey, std::uint32_t> classes_;
  std::vector<WaitSum> sums_;
  absl::flat_hash_map<std::pair<ClassKey, WaitFacts>, std::uint32_t> rule_cache_;
};

void add_detail(Loss& loss, Detail detail, std::uint32_t value, model::Ticks time) {
  switch (detail) {
    case Detail::rank:
      loss.ranks[value] = time;
      break;
    case Detail::partner_rank:
      loss.partner_ranks[value] = time;
      break;
    case Detail::partner_path:
      loss.partner_paths[model::CallPathId{value}] = time;
      break;
    case Detail::start_path:
      loss.start_paths[model::CallPathId{value}] = time;
      break;
  }
}

}  // namespace

WaitClasses classify_waits(const model::Trace& trace, const analysis::Waits& waits,
                           analysis::PerWaitValues& partner_calls, const analysis::Focus& focus,
                           const WaitRuleSelector& selector) {
  analysis::PerWaitValues& wait_classes = partner_calls;
  ClassSums class_sums;
  DetailSums details;
  base::Table<model::LocationId, std::vector<ClassKey>> local_classes(trace.locations.size());
  model::for_each_location(trace, [&](model::LocationId id) {
    const model::Timeline& timeline = trace.locations[id].timeline;
    WaitClassifier classifier{trace, id, selector};
    std::uint32_t* wait_class = wait_classes[id].begin();
    model::Step step = base::none<model::Step>;
    model::Ticks begin = 0;
    for (const analysis::Wait& wait : waits[id]) {
      if (std::exchange(step, wait.step) != wait.step) begin = timeline.get_time(step);
      const model::CallPathId path = timeline.get_path(step);
      const model::Ticks counted_time =
          focus.get_counted_time(id, path, begin, begin + wait.get_length());
      *wait_class = counted_time == 0
                        ? base::none<std::uint32_t>
                        : classifier.add_wait(wait, path, std::max(begin, focus.spans[id].begin),
                                              counted_time,
                                              std::bit_cast<analysis::PartnerCall>(*wait_class));
      ++wait_class;
      begin += wait.get_length();
    }
    local_classes[id] = classifier.flush_sums(class_sums, details);
  });

  WaitClasses result;
  absl::flat_hash_map<ClassKey, std::uint32_t> class_indices;
  for (const auto& [key, sum] : class_sums.compute_totals(trace.process_group)) {
    class_indices.emplace(key, class_indices.size());
    result.losses.push_back({sum, model::CallPathId{key[0]},
                             static_cast<analysis::WaitKind>(key[1]),
                             static_cast<std::uint8_t>(key[2]), key[3],
                             (key[2] & analysis::partner_serving) != 0 ? sum.lost_time : 0});
  }
  for (const auto& [key, time] : details.compute_totals(trace.process_group)) {
    add_detail(result.losses[class_indices.at({key[0], key[1], key[2], key[3]})],
               static_cast<Detail>(key[4]), key[5], time);
  }
  model::for_each_location(trace, [&](model::LocationId id) {
    std::vector<std::uint32_t> global_indices;
    for (const ClassKey& key : local_classes[id]) global_indices.push_back(class_indices.at(key));
    for (std::uint32_t& wait_class : wait_classes[id]) {
      if (wait_class != base::none<std::uint32_t>) wait_class = global_indices[wait_class];
    }
  });

  result.delay_costs = analysis::find_root_causes(trace, waits, wait_classes, focus);
  for (analysis::DelayCost& delay_cost : result.delay_costs) {
    delay_cost.path = analysis::find_user_caller(trace, delay_cost.path);
    result.losses[delay_cost.wait_class]
        .causes[delay_cost.path][trace.locations[delay_cost.location].rank] += delay_cost.cost;
  }
  return result;
}

}  // namespace kappa::pattern_rules
