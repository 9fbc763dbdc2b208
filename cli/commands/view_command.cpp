#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "base/input_error.h"
#include "cli/run_analysis.h"
#include "cli/shared_options.h"
#include "recorder/live/watcher.h"
#include "viewer/distributed_server.h"

namespace kappa::cli {

namespace {

template <class Value>
Value parse_query_parameter(const viewer::Query& query, const std::string& name) {
  if (!query.contains(name)) throw base::InputError{fmt::format("the request has no '{}'", name)};
  Value value{};
  parse_value(query.at(name), value);
  return value;
}

timeline::TimeSpan parse_requested_span(const timeline::Run& run, const viewer::Query& query) {
  const model::Ticks begin = run.to_timestamp(parse_query_parameter<double>(query, "begin"));
  return {begin,
          std::max(begin + 1, run.to_timestamp(parse_query_parameter<double>(query, "end")))};
}

timeline::WindowRequest parse_requested_window(const timeline::Run& run,
                                               const viewer::Query& query) {
  timeline::WindowRequest request{
      .span = parse_requested_span(run, query),
      .cell_count = std::clamp(parse_query_parameter<unsigned>(query, "cells"), 1U, 2000U),
      .lane_count = std::clamp(parse_query_parameter<unsigned>(query, "lanes"), 1U, 16U)};
  if (query.contains("counter"))
    request.counter = parse_query_parameter<unsigned>(query, "counter");
  const std::vector<std::string> rows =
      absl::StrSplit(parse_query_parameter<std::string>(query, "rows"), ',');
  if (rows.size() > 256) throw base::InputError{"a window has at most 256 rows"};
  for (const std::string& row : rows) {
    unsigned location = 0;
    parse_value(row, location);
    if (location >= run.trace.locations.size())
      throw base::InputError{"there is no location " + row};
    request.locations.push_back(base::to_id<model::LocationId>(location));
  }
  return request;
}

void serve_trace(MpiSession& session, const pipeline::AnalysisOptions& options, unsigned port) {
  const viewer::WebPage page = load_web_page();
  analyze_with_timelines(
      session, options, [&](const reports::Report& report, const timeline::Run& run) {
        const timeline::TimelineIndex timelines{run};
        const viewer::RequestHandler handle_window = [&](const viewer::Query& query) {
          return viewer::format_window_data(
              run, timelines.query_window(parse_requested_window(run, query)));
        };
        const viewer::RequestHandler handle_profile = [&](const viewer::Query& query) {
          return viewer::format_profile_data(run, parse_requested_span(run, query));
        };
        viewer::serve_distributed(run.trace.process_group,
                                  page.render_html(viewer::format_page_data(
                                      report, run, timelines, viewer::DeliveryMode::server)),
                                  {{"/window", handle_window}, {"/profile", handle_profile}}, port);
      });
}

void serve_live(const std::filesystem::path& directory, unsigned port) {
  recorder::Watcher watcher{directory};
  std::mutex watcher_mutex;
  const viewer::RequestHandler handle_live = [&](const viewer::Query&) {
    const std::lock_guard lock{watcher_mutex};
    const std::optional<recorder::LiveSample> sample = watcher.take_sample();
    return sample ? recorder::format_live_json(*sample) : "null";
  };
  viewer::serve_page(load_web_page().render_html(viewer::format_live_page_data(directory.string())),
                     {{"/live", handle_live}}, port);
}

}  // namespace

Action set_up_view_command(Command& command) {
  auto options = std::make_shared<pipeline::AnalysisOptions>();
  auto port = std::make_shared<unsigned>(0);
  add_trace_argument(command, *options);
  command.add_option("--port", "N", *port, "The port to listen on; any free one by default");
  add_analysis_options(command, *options);
  return [=](MpiSession& session) {
    if (recorder::is_being_recorded(options->trace)) {
      serve_live(options->trace, *port);
    } else {
      serve_trace(session, *options, *port);
    }
    return 0;
  };
}

}  // namespace kappa::cli
