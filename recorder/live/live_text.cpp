#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/text/number_formatting.h"
#include "base/text/plain_text.h"
#include "base/text/rank_list.h"
#include "base/text/text_layout.h"
#include "recorder/live/live_sample.h"
#include "recorder/live/wait_graph.h"

namespace kappa::recorder {
namespace {

using LocationGroup = std::vector<const LiveLocation*>;

/// Returns the groups, largest first. For computing locations, the innermost line is ignored.
std::vector<LocationGroup> group_by_stack(const LiveSample& sample) {
  using Stack = std::vector<std::pair<std::string, int>>;
  std::map<std::pair<std::string, Stack>, LocationGroup> by_stack;
  for (const LiveLocation& location : sample.locations) {
    Stack stack;
    for (const LiveFrame& frame : location.stack) stack.emplace_back(frame.name, frame.line);
    if (!stack.empty() && location.state == "computing") stack.back().second = 0;
    by_stack[{location.state, stack}].push_back(&location);
  }
  std::vector<LocationGroup> groups;
  groups.reserve(by_stack.size());
  for (auto& [stack, group] : by_stack) groups.push_back(std::move(group));
  std::ranges::sort(groups, {}, [](const LocationGroup& group) {
    return std::tuple{group[0]->stack.empty(), -std::ssize(group), group[0]};
  });
  return groups;
}

template <class Value>
double compute_mean(const LocationGroup& group, Value value) {
  double sum = 0;
  for (const LiveLocation* location : group) sum += static_cast<double>(value(*location));
  return sum / static_cast<double>(group.size());
}

std::string format_rank_set(const std::set<std::uint32_t>& ranks) {
  return base::format_ranks(std::vector<std::uint32_t>{ranks.begin(), ranks.end()});
}

std::string format_group_title(const LocationGroup& group) {
  std::set<std::uint32_t> ranks, threads, peers;
  double max_call_s = 0;
  for (const LiveLocation* location : group) {
    ranks.insert(location->rank);
    threads.insert(location->thread);
    peers.insert(location->waiting_for.begin(), location->waiting_for.end());
    max_call_s = std::max(max_call_s, location->in_call_s);
  }
  std::string text = format_rank_set(ranks);
  if (*threads.rbegin() != 0) text += ", thread" + format_rank_set(threads).substr(4);
  const std::string& state = group[0]->state;
  if (state == "silent") return text + ": no answer (stopped or killed), last seen here";
  if (group[0]->stack.empty()) return text + ": " + state;
  text += fmt::format(
      ": {} in MPI",
      base::format_percent(compute_mean(group, [](auto& location) { return location.mpi_share; })));
  if (!peers.empty())
    text += fmt::format(", waiting {} for {}", base::format_duration(max_call_s),
                        format_rank_set(peers));
  return text;
}

void write_group(base::Page& page, const LiveSample& sample, const LocationGroup& group,
                 std::size_t max_frames) {
  page.add_blank_line();
  page.add_paragraph(format_group_title(group), "", base::TextStyle::bold);
  const std::vector<LiveFrame>& stack = group[0]->stack;
  if (stack.empty()) return;
  std::vector<base::Page::Row> rows{{"", "", "calls", "inclusive", "exclusive"}};
  rows[0].insert(rows[0].end(), sample.counters.begin(), sample.counters.end());
  for (std::size_t level = stack.size() - std::min(stack.size(), max_frames); level < stack.size();
       ++level) {
    const auto compute_frame_mean = [&](auto value) {
      return compute_mean(
          group, [&](const LiveLocation& location) { return value(location.stack[level]); });
    };
    base::Page::Row& row = rows.emplace_back(base::Page::Row{
        base::truncate_middle(stack[level].name, 40),
        recorder::format_source_line({stack[level].file, stack[level].line}),
        fmt::format("{:.0f}", compute_frame_mean([](auto& frame) { return frame.calls; })),
        base::format_duration(compute_frame_mean([](auto& frame) { return frame.inclusive_s; })),
        base::format_duration(compute_frame_mean([](auto& frame) { return frame.exclusive_s; }))});
    for (std::size_t counter = 0; counter < sample.counters.size(); ++counter) {
      row.push_back(fmt::format(
          "{:.3g}", compute_frame_mean([=](auto& frame) { return frame.counts[counter]; })));
    }
  }
  page.add_table(rows, "ll" + std::string(rows[0].size() - 2, 'r'));
}

}  // namespace

std::string format_live_text(const LiveSample& sample, std::size_t rows, bool colour) {
  base::Page page{{.colour = colour}};
  page.append_text(fmt::format("{}, {} after the start, {}",
                               base::format_count(sample.ranks, "rank"),
                               base::format_duration(sample.elapsed_s),
                               sample.paused ? "trace paused" : "tracing"))
      .end_line();
  for (std::size_t begin = 0, end = 0; begin < sample.stuck.size(); begin = end + 1) {
    end = std::min(sample.stuck.find('\n', begin), sample.stuck.size());
    if (begin == 0) page.add_blank_line();
    page.add_paragraph(std::string_view{sample.stuck}.substr(begin, end - begin), "",
                       base::TextStyle::loss);
  }
  std::string text = page.take_text();

  const std::vector<LocationGroup> groups = group_by_stack(sample);
  const auto count_lines = [](const std::string& part) {
    return static_cast<std::size_t>(std::ranges::count(part, '\n'));
  };
  const std::size_t max_frames =
      std::max<std::size_t>(5, rows / std::max<std::size_t>(1, groups.size())) - 3;
  std::size_t used_row_count = count_lines(text);
  for (std::size_t index = 0; index < groups.size(); ++index) {
    base::Page part{{.colour = colour}};
    write_group(part, sample, groups[index], max_frames);
    const std::string group_text = "\n" + part.take_text();
    used_row_count += count_lines(group_text);
    if (used_row_count + 2 > rows && index > 0) {
      return text +
             fmt::format("\nand {}\n", base::format_count(groups.size() - index, "smaller group"));
    }
    text += group_text;
  }
  return text;
}

}  // namespace kappa::recorder
