// A window is requested at every zoom step, so its long arrays are formatted directly and not
// through JSON values.
#include <fmt/compile.h>

#include <cmath>
#include <set>

#include "base/containers/hash_tables.h"
#include "base/text/json.h"
#include "base/text/plain_text.h"
#include "reports/formatting.h"
#include "viewer/web_page.h"

namespace kappa::viewer {

namespace {

/// Formats one flat JSON array of the numbers that `get_numbers` returns for each of `items`.
std::string format_flat_array(const auto& items, auto get_numbers) {
  fmt::memory_buffer text;
  for (const auto& item : items) {
    for (const auto number : get_numbers(item)) {
      fmt::format_to(fmt::appender(text), FMT_COMPILE(",{}"), number);
    }
  }
  return text.size() == 0 ? "[]" : "[" + std::string{text.begin() + 1, text.end()} + "]";
}

template <std::size_t count>
using Integers = std::array<std::int64_t, count>;

std::int64_t to_integer(auto id) { return static_cast<std::int64_t>(id); }

base::Json region_to_json(const model::Region& region) {
  return {{"name", base::truncate_middle(base::to_printable(region.name), 160)},
          {"category", timeline::get_category_name(region.role)}};
}

std::string format_row_data(const timeline::Run& run, const timeline::Window::Row& row,
                            absl::flat_hash_set<model::RegionId>& regions) {
  std::vector<std::string> lanes;
  lanes.reserve(row.lanes.size());
  for (const std::vector<timeline::Window::Call>& lane : row.lanes) {
    lanes.push_back(format_flat_array(lane, [&](const timeline::Window::Call& call) {
      regions.insert(call.region);
      return Integers<3>{run.to_nanoseconds(call.begin), run.to_nanoseconds(call.end),
                         to_integer(call.region)};
    }));
  }
  const std::string waits =
      format_flat_array(row.waits, [&](const timeline::Window::WaitSpan& wait) {
        return Integers<4>{run.to_nanoseconds(wait.begin), run.to_nanoseconds(wait.end),
                           to_integer(wait.kind), std::llround(100 * wait.share)};
      });
  const std::string readings =
      format_flat_array(row.readings, [&](const timeline::Window::CounterSpan& reading) {
        return std::array{static_cast<double>(run.to_nanoseconds(reading.begin)),
                          static_cast<double>(run.to_nanoseconds(reading.end)),
                          std::isfinite(reading.value) ? reading.value : 0};
      });
  return fmt::format(
      R"({{"location":{},"label":{},"sampled":{},"lanes":[{}],"waits":{},"readings":{}}})",
      base::to_index(row.location),
      base::format_json_line(
          base::to_printable(base::truncate_middle(run.format_location(row.location), 60))),
      row.is_sampled, fmt::join(lanes, ","), waits, readings);
}

}  // namespace

std::string format_window_data(const timeline::Run& run, const timeline::Window& window) {
  absl::flat_hash_set<model::RegionId> used_regions;
  std::vector<std::string> rows;
  rows.reserve(window.rows.size());
  for (const timeline::Window::Row& row : window.rows)
    rows.push_back(format_row_data(run, row, used_regions));
  const std::set<model::RegionId> sorted_regions{used_regions.begin(), used_regions.end()};
  const base::Json regions = base::to_json_array(sorted_regions, [&](model::RegionId region) {
    return base::Json::array({base::to_index(region), region_to_json(run.trace.regions[region])});
  });
  const std::string messages =
      format_flat_array(window.messages, [&](const timeline::Window::Message& message) {
        return Integers<4>{run.to_nanoseconds(message.begin), run.to_nanoseconds(message.end),
                           to_integer(message.sender), to_integer(message.receiver)};
      });
  const std::string critical =
      format_flat_array(window.critical_path, [&](const analysis::CriticalSegment& interval) {
        return Integers<3>{run.to_nanoseconds(interval.begin), run.to_nanoseconds(interval.end),
                           to_integer(interval.location)};
      });
  return fmt::format(R"({{"begin":{},"end":{},"regions":{},"rows":[{}],"messages":{},)"
                     R"("messagesOmitted":{},"criticalPath":{}}})",
                     run.to_nanoseconds(window.span.begin), run.to_nanoseconds(window.span.end),
                     base::format_json_line(regions), fmt::join(rows, ","), messages,
                     window.messages_omitted, critical);
}

std::string format_profile_data(const timeline::Run& run, timeline::TimeSpan span) {
  std::vector<timeline::RegionTime> profile = timeline::compute_interval_profile(run, span);
  profile.resize(std::min<std::size_t>(profile.size(), 200));
  return base::format_json_line(base::to_json_array(profile, [&](const timeline::RegionTime& time) {
    base::Json json = region_to_json(run.trace.regions[time.region]);
    json["exclusive"] = run.trace.to_seconds(time.exclusive);
    json["lost"] = run.trace.to_seconds(time.lost);
    json["visits"] = time.visit_count;
    return json;
  }));
}

}  // namespace kappa::viewer
