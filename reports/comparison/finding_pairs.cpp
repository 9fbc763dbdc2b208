#include "reports/comparison/finding_pairs.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "reports/comparison/comparison.h"
#include "reports/formatting.h"

namespace kappa::reports {

namespace {

using Finding = Report::Finding;
using Findings = std::vector<const Finding*>;

/// Only this many findings of one key are matched in a pass, the largest first, since each is
/// compared with all those of the other run.
constexpr std::size_t max_group_size = 512;

std::string get_kind_and_path(const Finding& finding) {
  return finding.kind + '\n' + get_comparison_key(finding.call_path);
}
std::string get_rule_and_path(const Finding& finding) {
  return finding.rule + '\n' + get_comparison_key(finding.call_path);
}
/// A key that still matches after the function's callers have changed.
std::string get_kind_and_caller(const Finding& finding) {
  const CallPathNames& path = finding.call_path;
  return finding.kind + '\n' +
         get_comparison_key(
             {path.end() - std::min<std::ptrdiff_t>(2, std::ssize(path)), path.end()});
}

bool have_call_lines(const Finding& before, const Finding& after) {
  return get_call_line(before) != 0 && get_call_line(after) != 0;
}

/// Both findings must have a source location.
bool have_different_buffers(const Finding& before, const Finding& after) {
  const std::string& old_buffer = before.source->buffer;
  const std::string& new_buffer = after.source->buffer;
  return !old_buffer.empty() && !new_buffer.empty() && old_buffer != new_buffer;
}

class FindingMatcher {
 public:
  FindingMatcher(const Report& before, const Report& after) {
    for (const Finding& finding : before.findings) unpaired_.before.push_back(&finding);
    for (const Finding& finding : after.findings) unpaired_.after.push_back(&finding);
  }

  /// Pairs those unpaired findings for which `get_key` returns the same.
  void pair_by_key(std::string (*get_key)(const Finding&)) {
    std::map<std::string, Group> groups;
    for (const auto side : {&Group::before, &Group::after}) {
      for (const Finding* finding : std::exchange(unpaired_.*side, {})) {
        (groups[get_key(*finding)].*side).push_back(finding);
      }
    }
    // The groups that are not ambiguous come first, since they show how far lines have moved.
    for (Group& group : groups | std::views::values) pair_in_source_order(group);
    for (Group& group : groups | std::views::values) {
      pair_by_similarity(group);
      unpaired_.before.append_range(group.before);
      unpaired_.after.append_range(group.after);
    }
  }

  std::vector<FindingPair> take_pairs() {
    for (const Finding* finding : unpaired_.before) pairs_.push_back({finding, nullptr});
    for (const Finding* finding : unpaired_.after) pairs_.push_back({nullptr, finding});
    return std::move(pairs_);
  }

 private:
  struct Group {
    Findings before;
    Findings after;
  };

  /// Pairs by line order if both sides have the same number of distinct lines, since edits shift
  /// lines but seldom reorder them.
  void pair_in_source_order(Group& group) {
    if (group.before.size() != group.after.size()) return;
    const auto get_line = [](const Finding* finding) { return get_call_line(*finding); };
    for (Findings* side : {&group.before, &group.after}) {
      std::ranges::stable_sort(*side, {}, get_line);
      if (std::ranges::contains(*side, 0, get_line) ||
          std::ranges::adjacent_find(*side, {}, get_line) != side->end()) {
        return;
      }
    }
    const auto sites = std::views::zip(group.before, group.after);
    for (const auto [before, after] : sites) {
      if (have_different_buffers(*before, *after)) return;
    }
    for (const auto [before, after] : sites) {
      pairs_.push_back({before, after});
      line_shifts_[before->source->file][before->source->line] =
          after->source->line - before->source->line;
    }
    group = {};
  }

  /// Returns how far `after` is from where `before` would be if it had moved as the nearest paired
  /// site above or below it did. Both have a call line.
  int get_line_distance(const Finding& before, const Finding& after) {
    const std::map<int, int>& shifts = line_shifts_[before.source->file];
    const int shift = after.source->line - before.source->line;
    const auto below = shifts.lower_bound(before.source->line);
    int distance = std::abs(shift - (below == shifts.begin() ? 0 : std::prev(below)->second));
    if (below != shifts.end()) distance = std::min(distance, std::abs(shift - below->second));
    return distance;
  }

  /// Returns a cost from 0 to about 7, or infinity for findings that are at different sites.
  double get_dissimilarity(const Finding& before, const Finding& after) {
    double cost = compute_fraction(std::abs(after.lost_s - before.lost_s),
                                   std::max(before.lost_s, after.lost_s)) +
                  (before.rule != after.rule ? 0.25 : 0) + (before.ranks != after.ranks ? 0.25 : 0);
    if (!have_call_lines(before, after)) return cost + 1.5;
    const int distance = get_line_distance(before, after);
    if (have_different_buffers(before, after)) {
      if (distance != 0) return std::numeric_limits<double>::infinity();
      cost += 3;  // renamed, or another call has moved to its line
    }
    return distance == 0 ? cost : cost + 1.5 + distance / (distance + 5.0);
  }

  void pair_by_similarity(Group& group) {
    struct Candidate {
      double cost;
      std::size_t before_index;
      std::size_t after_index;
    };
    for (Findings* side : {&group.before, &group.after}) {
      std::ranges::stable_sort(*side, std::greater{}, &Finding::lost_s);
    }
    std::vector<Candidate> candidates;
    for (std::size_t old_index = 0; old_index < std::min(group.before.size(), max_group_size);
         ++old_index) {
      for (std::size_t new_index = 0; new_index < std::min(group.after.size(), max_group_size);
           ++new_index) {
        const double cost = get_dissimilarity(*group.before[old_index], *group.after[new_index]);
        if (std::isfinite(cost)) candidates.push_back({cost, old_index, new_index});
      }
    }
    std::ranges::stable_sort(candidates, {}, &Candidate::cost);
    for (const Candidate& candidate : candidates) {
      const Finding*& before = group.before[candidate.before_index];
      const Finding*& after = group.after[candidate.after_index];
      if (before != nullptr && after != nullptr) {
        pairs_.push_back({std::exchange(before, nullptr), std::exchange(after, nullptr)});
      }
    }
    std::erase(group.before, nullptr);
    std::erase(group.after, nullptr);
  }

  Group unpaired_;
  std::vector<FindingPair> pairs_;
  std::map<std::string, std::map<int, int>> line_shifts_;  // by file and old line
};

}  // namespace

int get_call_line(const Report::Finding& finding) {
  const auto& source = finding.source;
  return source && source->certainty != source_mapper::Certainty::function
             ? std::max(source->line, 0)
             : 0;
}

std::vector<FindingPair> pair_findings(const Report& before, const Report& after) {
  FindingMatcher matcher{before, after};
  // With other timings or rank counts, the same waits can fall under another rule of their kind.
  for (const auto get_key : {get_kind_and_path, get_rule_and_path, get_kind_and_caller}) {
    matcher.pair_by_key(get_key);
  }
  return matcher.take_pairs();
}

}  // namespace kappa::reports
