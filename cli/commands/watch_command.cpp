#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>

#include "base/input_error.h"
#include "cli/commands/record_command.h"
#include "cli/output.h"
#include "recorder/live/watcher.h"
#include "recorder/trace_directory.h"

namespace kappa::cli {
namespace {

struct WatchOptions {
  std::filesystem::path directory;
  std::string format = "text";
  bool once = false;
  bool pause = false;
  bool resume = false;
  bool is_set_only = false;
  recorder::WatchSettings settings;
};

void print_sample(const recorder::LiveSample& sample, const WatchOptions& options, bool is_first) {
  Output output{std::nullopt};
  winsize screen{};
  if (options.format == "json") {
    output.write_text(recorder::format_live_json(sample) + "\n");
  } else if (!options.once && ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0 && screen.ws_row > 0) {
    output.write_text("\x1b[H\x1b[J" + recorder::format_live_text(sample, screen.ws_row - 1,
                                                                  output.is_colour_enabled()));
  } else {
    output.write_text((is_first ? "" : "\n") +
                      recorder::format_live_text(sample, SIZE_MAX, output.is_colour_enabled()));
  }
  output.commit_output();
}

int watch_run(WatchOptions& options) {
  recorder::WatchSettings& settings = options.settings;
  if (options.pause && options.resume) throw base::InputError{"give one of --pause and --resume"};
  if (options.pause || options.resume) settings.paused = options.pause;
  recorder::Watcher watcher{options.directory};
  watcher.set_local_settings(settings);
  if (options.is_set_only || settings.paused) watcher.set_run_settings(settings);
  if (options.is_set_only && !settings.paused) return 0;

  for (bool is_first = true;; is_first = false) {
    const auto request_time = std::chrono::steady_clock::now();
    const std::optional<recorder::LiveSample> sample = watcher.take_sample();
    if (!sample && is_first) throw base::InputError{watcher.describe_missing_run()};
    if (!sample) break;
    if (settings.paused) {  // each process applies new settings before it sends a sample
      const bool paused = sample->ranks != 0 ? sample->paused : options.pause;
      recorder::print_message(!paused ? "the trace is being recorded"
                              : options.pause
                                  ? "the trace is paused"
                                  : "the trace has reached its size limit, and stays paused");
      return 0;
    }
    print_sample(*sample, options, is_first);
    if (options.once) return 0;
    watcher.wait_for_period(request_time);
  }
  recorder::print_message(watcher.describe_missing_run());
  return 0;
}

}  // namespace

Action set_up_watch_command(Command& command) {
  auto options = std::make_shared<WatchOptions>();
  command.add_argument("DIR", options->directory,
                       "The directory that `kappa record` is recording to");
  command.add_flag("--once", options->once, "Print one sample and end");
  command.add_option("--format", "FORMAT", options->format, "JSON is one line a sample")
      .set_choices({"text", "json"});
  command.add_custom_option(
      "--period", "TIME",
      [&settings = options->settings](const std::string& text) {
        settings.period_s = parse_seconds(text);
      },
      "The time between samples; 1s at first");
  command.add_option("--depth", "N", options->settings.depth,
                     "Show only the innermost N frames; 0 for all");
  command.add_option("--ranks", "LIST", options->settings.ranks,
                     "Show only these, such as 0-3,8, or all");
  command.add_flag("--set", options->is_set_only,
                   "Change those three for the run's watchers, and end");
  command.add_flag("--pause", options->pause, "Pause the trace, and end");
  command.add_flag("--resume", options->resume, "Resume the trace, and end");
  return [options](MpiSession&) { return watch_run(*options); };
}

}  // namespace kappa::cli
