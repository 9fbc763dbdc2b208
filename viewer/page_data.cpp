#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text/json.h"
#include "base/text/plain_text.h"
#include "reports/coverage.h"
#include "reports/formats/source_lines.h"
#include "reports/formatting.h"
#include "reports/summary.h"
#include "timeline/run_overview.h"
#include "viewer/web_page.h"

namespace kappa::viewer {

namespace {

// These bound the page's size.
constexpr std::size_t max_findings = 40;
constexpr std::size_t max_finding_rows = 8;
constexpr std::size_t max_overview_rows = 32;
constexpr std::size_t max_finding_window_bytes = 2'000'000;  // for all findings together
constexpr std::size_t max_table_rows = 12;
constexpr int context_lines = 6;

std::string to_display_text(std::string_view text, std::size_t limit = 2000) {
  return base::to_printable_lines(base::truncate_middle(text, limit));
}

/// Returns a JSON array of `convert(item)` for the first `limit` of `items`.
base::Json to_truncated_json_array(const auto& items, std::size_t limit, auto convert) {
  return base::to_json_array(std::span{items}.first(std::min(limit, items.size())), convert);
}

base::Json excerpts_to_json(const reports::Report::Finding& finding,
                            const reports::SourceLines& sources) {
  std::vector<reports::LineMark> marks = reports::collect_line_marks(finding);
  marks.resize(std::min<std::size_t>(marks.size(), 12));
  std::map<std::string, std::set<int>> lines_by_file;
  for (const reports::LineMark& mark : marks) {
    const auto file = sources.find(mark.file);
    if (file == sources.end()) continue;
    const int last = std::min<int>(mark.line + context_lines / 2, std::ssize(file->second));
    for (int line = std::max(1, mark.line - context_lines); line <= last; ++line) {
      lines_by_file[mark.file].insert(line);
    }
  }
  constexpr std::array roles{"waits", "partner", "cause", "remark"};
  return base::to_json_array(lines_by_file, [&](const auto& file) {
    const auto line_to_json = [&](int number) {
      base::Json line_marks_json = base::Json::array();
      for (const reports::LineMark& mark : marks) {
        if (mark.line != number || mark.file != file.first) continue;
        line_marks_json.push_back(base::Json{{"role", roles.at(base::to_index(mark.role))},
                                             {"text", to_display_text(mark.text)}});
      }
      const std::string& text = sources.at(file.first)[number - 1];
      return base::Json{{"number", number},
                        {"text", base::truncate_middle(text, 240)},
                        {"marks", line_marks_json}};
    };
    return base::Json{{"file", to_display_text(file.first)},
                      {"lines", base::to_json_array(file.second, line_to_json)}};
  });
}

/// Returns the waiting location, its partner and the causes' ranks, padded with neighbouring
/// locations.
std::vector<model::LocationId> select_involved_locations(const reports::Report::Finding& finding,
                                                         const model::Trace& trace) {
  std::set<std::size_t> selected_indices;
  const auto add_location = [&](std::size_t location) {
    if (selected_indices.size() < max_finding_rows && location < trace.locations.size())
      selected_indices.insert(location);
  };
  const std::size_t waiter = finding.longest_wait->location;
  add_location(waiter);
  if (finding.longest_wait->partner_location) add_location(*finding.longest_wait->partner_location);
  for (const reports::Report::Cause& cause : reports::get_main_causes(finding, 2)) {
    if (cause.ranks.size() > 2) continue;  // one of many ranks is not representative
    for (const std::uint32_t rank : cause.ranks)
      add_location(base::to_index(trace.ranks[rank].first_location));
  }
  for (std::size_t distance = 1; distance < max_finding_rows; ++distance) {
    add_location(waiter + distance);
    if (distance <= waiter) add_location(waiter - distance);
  }
  std::vector<model::LocationId> locations;
  std::ranges::transform(selected_indices, std::back_inserter(locations),
                         base::to_id<model::LocationId>);
  return locations;
}

std::uint32_t get_max_depth(const model::CallTree& paths) {
  std::uint32_t depth = 0;
  for (std::size_t path_index = 0; path_index < paths.size(); ++path_index) {
    depth = std::max(depth, paths[base::to_id<model::CallPathId>(path_index)].depth);
  }
  return depth;
}

class PageWriter {
 public:
  PageWriter(const reports::Report& report, const timeline::Run& run,
             const timeline::TimelineIndex& timelines, DeliveryMode delivery)
      : report_{report}, run_{run}, timelines_{timelines}, delivery_{delivery} {}

  base::Json make_page() {
    const auto first_minor =
        std::ranges::find_if(report_.findings, &reports::Report::Finding::is_minor);
    const std::size_t listed_count =
        std::min<std::size_t>(first_minor - report_.findings.begin(), max_findings);
    const auto to_line_text = [](const std::string& line) { return to_display_text(line); };
    const auto format_counter = [](const model::Counter& counter) {
      return to_display_text(counter.name, 60) +
             (counter.unit.empty() ? "" : ", " + to_display_text(counter.unit, 20)) +
             (counter.is_accumulating ? " per s" : "");
    };
    return {{"mode", delivery_ == DeliveryMode::file ? "file" : "server"},
            {"trace", to_display_text(report_.trace.path)},
            {"summary", to_display_text(reports::format_run_summary(report_))},
            {"verdict", base::to_json_array(reports::summarize_report(report_), to_line_text)},
            {"ranks", run_.trace.ranks.size()},
            {"locations", run_.trace.locations.size()},
            {"depth", get_max_depth(run_.trace.paths)},
            {"begin", run_.to_nanoseconds(run_.focus.begin)},
            {"end", run_.to_nanoseconds(run_.focus.end)},
            {"kinds", analysis::wait_kind_names},
            {"counters", to_truncated_json_array(run_.trace.counters, 200, format_counter)},
            {"efficiencies", make_efficiencies()},
            {"findings", to_truncated_json_array(report_.findings, listed_count,
                                                 [&](const reports::Report::Finding& entry) {
                                                   return make_finding(entry);
                                                 })},
            {"unlisted", report_.findings.size() - listed_count},
            {"tables", make_tables()},
            {"remarks", base::to_json_array(collect_remarks(), to_line_text)},
            {"profile", base::Json::parse(format_profile_data(run_, run_.focus))},
            {"overview", make_overview()},
            {"wholeRun", make_whole_run_window()}};
  }

 private:
  /// Returns a window as a JSON string to embed, or null for a served page.
  base::Json make_embedded_window(timeline::TimeSpan span, std::vector<model::LocationId> locations,
                                  unsigned cell_count) const {
    if (delivery_ == DeliveryMode::server) return nullptr;
    const unsigned lane_count = locations.size() <= max_finding_rows ? 4 : 1;
    return format_window_data(
        run_, timelines_.query_window({span, std::move(locations), cell_count, lane_count, 0}));
  }

  base::Json make_whole_run_window() const {
    const std::size_t location_count = run_.trace.locations.size();
    const std::size_t count = std::min(location_count, max_overview_rows);
    std::vector<model::LocationId> locations;
    locations.reserve(count);
    for (std::size_t row_index = 0; row_index < count; ++row_index)
      locations.push_back(base::to_id<model::LocationId>(row_index * location_count / count));
    return make_embedded_window(run_.focus, std::move(locations),
                                count <= max_finding_rows ? 500 : 300);
  }

  base::Json make_wait_instance(const reports::Report::Finding& finding) {
    if (!finding.longest_wait) return nullptr;
    const double begin = 1e9 * finding.longest_wait->begin_s;
    const double end = 1e9 * finding.longest_wait->end_s;
    const double length = std::max(end - begin, 100.0);
    const timeline::TimeSpan context_span{run_.to_timestamp(begin - 1.5 * length),
                                          run_.to_timestamp(end + length)};
    const std::vector<model::LocationId> locations = select_involved_locations(finding, run_.trace);
    const bool is_within_size_limit = window_bytes_ < max_finding_window_bytes;
    const base::Json window =
        make_embedded_window(context_span, locations, is_within_size_limit ? 300 : 20);
    if (window.is_string()) window_bytes_ += window.get_ref<const std::string&>().size();
    return {{"location", finding.longest_wait->location},
            {"wait", base::Json::array({begin, end})},
            {"around", base::Json::array({run_.to_nanoseconds(context_span.begin),
                                          run_.to_nanoseconds(context_span.end)})},
            {"locations", base::to_json_array(locations, base::to_index<model::LocationId>)},
            {"stored", window}};
  }

  base::Json make_finding(const reports::Report::Finding& finding) {
    const auto make_chain_link = [](std::string_view verb, const auto& code,
                                    const std::string& amount) {
      return base::Json{{"verb", verb},
                        {"text", to_display_text(reports::format_code_site(
                                                     code.call_path, code.source, code.ranks) +
                                                 amount)},
                        {"path", to_display_text(reports::format_call_path(code.call_path, 8))}};
    };
    base::Json chain = base::Json::array(
        {make_chain_link("waits in", finding, ", " + base::format_count(finding.count, "time"))});
    if (finding.partner && finding.partner->call_path != finding.call_path) {
      chain.push_back(make_chain_link("for", *finding.partner, ""));
    }
    for (const reports::Report::Cause& cause : reports::get_main_causes(finding)) {
      chain.push_back(make_chain_link(
          "because of", cause,
          " (" + base::format_percent(reports::compute_fraction(cause.cost_s, finding.lost_s)) +
              ")"));
    }
    const auto hint_to_json = [&](const reports::Report::Hint& hint) {
      return base::Json{
          {"text", to_display_text(hint.text)},
          {"gain", reports::format_gain(report_, hint.predicted_gain_s, hint.is_upper_bound)},
          {"blocker", to_display_text(hint.blocker)},
          {"patch",
           to_display_text(absl::StrReplaceAll(hint.patch.value_or(""), {{"\r\n", "\n"}}), 8000)}};
    };
    return {{"rule", to_display_text(finding.rule)},
            {"title", to_display_text(finding.title)},
            {"explanation", to_display_text(finding.explanation)},
            {"where", to_display_text(
                          reports::format_code_site(finding.call_path, finding.source, {}), 200)},
            {"kind", finding.kind},
            {"lost", finding.lost_s},
            {"share", reports::compute_fraction(finding.lost_s, reports::get_total_time(report_))},
            {"accepted", to_display_text(finding.acceptance_reason.value_or(""))},
            {"chain", chain},
            {"hints", to_truncated_json_array(finding.hints, 4, hint_to_json)},
            {"excerpts", excerpts_to_json(finding, sources_)},
            {"worst", make_wait_instance(finding)}};
  }

  base::Json make_efficiencies() const {
    const reports::Report::Efficiency& efficiency = report_.efficiency;
    base::Json list = base::Json::array();
    const auto add_efficiency = [&](std::string_view name, int level, double value) {
      list.push_back(base::Json{{"name", name}, {"level", level}, {"value", value}});
    };
    if (!reports::has_reliable_efficiency(report_)) return list;
    add_efficiency("Parallel efficiency", 0, efficiency.parallel);
    add_efficiency("Load balance", 1, efficiency.load_balance);
    add_efficiency("Communication", 1, efficiency.communication);
    add_efficiency("Serialisation", 2, efficiency.serialisation);
    add_efficiency("Transfer", 2, efficiency.transfer);
    if (efficiency.mpi) add_efficiency("MPI", 0, efficiency.mpi->parallel);
    if (efficiency.openmp) add_efficiency("OpenMP", 0, efficiency.openmp->parallel);
    return list;
  }

  base::Json make_tables() const {
    base::Json list = base::Json::array();
    const auto add_table = [&](std::string_view title, std::vector<std::string> header,
                               const auto& items, auto get_cells) {
      const auto make_row = [&](const auto& item) {
        return base::to_json_array(get_cells(item),
                                   [](const std::string& cell) { return to_display_text(cell); });
      };
      if (items.empty()) return;
      list.push_back(
          base::Json{{"title", title},
                     {"head", header},
                     {"rows", to_truncated_json_array(items, max_table_rows, make_row)}});
    };
    add_table("Causes", {"code", "waiting caused", "call sites"}, reports::get_main_causes(report_),
              [](const reports::Report::Cause& cause) {
                return std::array{
                    reports::format_code_site(cause.call_path, cause.source, cause.ranks),
                    base::format_duration(cause.cost_s), fmt::to_string(cause.site_count)};
              });
    add_table("Critical path", {"call path", "time", "imbalance"},
              reports::get_main_entries(report_.critical_path),
              [](const reports::Report::CriticalPath::Entry& entry) {
                return std::array{reports::format_call_path(entry.call_path),
                                  base::format_duration(entry.time_s),
                                  base::format_duration(entry.imbalance_s)};
              });
    for (auto [title, groups] :
         {std::pair{"Nodes", report_.nodes}, {"Programs", report_.programs}}) {
      if (groups.size() < 2) continue;
      std::ranges::stable_sort(groups, std::greater{}, &reports::Report::RankGroup::caused_s);
      add_table(title, {"name", "lost", "waiting caused", "parallel efficiency"}, groups,
                [&](const reports::Report::RankGroup& group) {
                  return std::array{group.name + ", " + base::format_ranks(group.ranks),
                                    base::format_duration(group.lost_s),
                                    base::format_duration(group.caused_s),
                                    reports::format_efficiency(report_, group.efficiency.parallel)};
                });
    }
    return list;
  }

  std::vector<std::string> collect_remarks() const {
    std::vector<std::string> lines;
    lines.reserve(report_.notes.size());
    for (const reports::Report::Budget& budget : report_.budgets) {
      lines.push_back("Budget: " + reports::format_budget(budget) + ".");
    }
    for (const reports::Report::WhatIf& what_if : report_.what_if) {
      lines.push_back(fmt::format("What if {}: {}.", what_if.question,
                                  reports::format_what_if_result(report_, what_if)));
    }
    for (const std::string& pattern : reports::get_structure_descriptions(report_))
      lines.push_back("Pattern: " + pattern + ".");
    if (report_.main_loop)
      lines.push_back("Main loop: " + reports::format_main_loop(*report_.main_loop) + ".");
    for (const reports::Report::Note& note : report_.notes) lines.push_back(note.message);
    lines.push_back(reports::format_checked_rules(report_));
    return lines;
  }

  base::Json make_overview() const {
    const auto round_grid = [](const timeline::RunOverview::Grid& grid, double scale) {
      return base::to_json_array(grid, [&](const std::vector<double>& row) {
        return base::to_json_array(row, [&](double value) { return std::llround(value * scale); });
      });
    };
    const timeline::RunOverview sums = timeline::compute_overview(run_);
    return {{"ranksPerRow", sums.ranks_per_row},
            {"lostByRowAndTime", round_grid(sums.lost_by_row_and_time, 1e4)},
            {"lostByRowAndKind", round_grid(sums.lost_by_row_and_kind, 1e4)},
            {"lostByKindAndTime", round_grid(sums.lost_by_kind_and_time, 1e4)},
            {"bytes", round_grid(sums.bytes, 1)},
            {"messages", round_grid(sums.messages, 1)}};
  }

  const reports::Report& report_;
  const timeline::Run& run_;
  const timeline::TimelineIndex& timelines_;
  DeliveryMode delivery_;
  reports::SourceLines sources_ = reports::split_source_lines(report_);
  std::size_t window_bytes_ = 0;
};

}  // namespace

std::string format_page_data(const reports::Report& report, const timeline::Run& run,
                             const timeline::TimelineIndex& timelines, DeliveryMode delivery) {
  return base::format_json_line(PageWriter{report, run, timelines, delivery}.make_page());
}

std::string format_live_page_data(const std::string& directory) {
  return base::format_json_line({{"mode", "live"}, {"directory", to_display_text(directory)}});
}

}  // namespace kappa::viewer
