// The one front end of `--format html` and `kappa view`. viewer/web/model.ts describes its data.
#pragma once

#include <filesystem>
#include <string>

#include "reports/report.h"
#include "timeline/timeline_window.h"

namespace kappa::viewer {

/// The script and the style sheet, which the build makes from viewer/web.
class WebPage {
 public:
  /// Reads viewer.js and viewer.css from `directory`. Throws InputError if one is missing.
  explicit WebPage(const std::filesystem::path& directory);

  /// Returns a self-contained HTML document that embeds the JSON text `data`.
  std::string render_html(std::string_view data) const;

 private:
  std::string script_;
  std::string style_;
};

/// A saved file embeds its timeline windows. A served page requests them as the user navigates.
enum class DeliveryMode : char { file, server };

/// Returns the page's JSON data, whose size is bounded for any trace. Collective.
std::string format_page_data(const reports::Report& report, const timeline::Run& run,
                             const timeline::TimelineIndex& timelines, DeliveryMode delivery);

/// Returns the page's JSON data for a run that is still being recorded to `directory`.
std::string format_live_page_data(const std::string& directory);

/// Serialises `window` as a TimelineWindow of model.ts.
std::string format_window_data(const timeline::Run& run, const timeline::Window& window);
/// Serialises the 200 regions with the most time in `span`. Collective.
std::string format_profile_data(const timeline::Run& run, timeline::TimeSpan span);

}  // namespace kappa::viewer
