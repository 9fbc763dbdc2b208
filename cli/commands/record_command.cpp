#include "cli/commands/record_command.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <memory>

#include "base/input_error.h"
#include "base/installation.h"
#include "recorder/trace_directory.h"

namespace kappa::cli {
namespace {

void parse_window(const std::string& text, recorder::RecordOptions& options) {
  const std::vector<std::string> ends = absl::StrSplit(text, ':');
  if (ends.size() != 2)
    throw base::InputError{fmt::format("'{}' is not a span such as 60:120", text)};
  if (!ends[0].empty()) options.window_begin_s = parse_seconds(ends[0]);
  if (!ends[1].empty()) options.window_end_s = parse_seconds(ends[1]);
  if (options.window_end_s && *options.window_end_s <= options.window_begin_s) {
    throw base::InputError{fmt::format("the span '{}' does not end after it begins", text)};
  }
}

}  // namespace

double parse_seconds(const std::string& text) {
  constexpr std::pair<std::string_view, double> units[] = {
      {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}, {"", 1}};
  double number = 0;
  for (const auto& [unit, seconds] : units) {
    if (!text.ends_with(unit)) continue;
    parse_value(text.substr(0, text.size() - unit.size()), number);
    return number * seconds;
  }
  return number;
}

void add_record_options(Command& command, recorder::RecordOptions& options,
                        const std::string& directory_option) {
  options.library_directory = base::get_installation_root() / "lib/kappa";
  command.set_wrapped_command(options.command);
  command.add_option(
      directory_option, "DIR", options.directory,
      "The directory for the trace; by default the first free of kappa-trace, kappa-trace-2...");
  command.add_flag("--force", options.replace, "Replace a trace that the directory holds");
  command.add_option("--scratch", "DIR", options.scratch_directory,
                     "Keep the records in this directory of each node until the program ends");
  command.add_custom_option(
      "--max-size", "SIZE",
      [&options](const std::string& text) {
        options.max_bytes = std::max<std::uint64_t>(1, parse_size(text));
      },
      "Stop recording, but not the program, before the trace grows past this, such as 2G");
  command.add_custom_option(
      "--sample-period", "TIME",
      [&options](const std::string& text) { options.sample_period_s = parse_seconds(text); },
      "Processor time between samples of the stack; 4ms by default, and 0 for none");
  command
      .add_custom_option(
          "--counters", "NAMES",
          [&options](const std::string& text) {
            for (const auto name : absl::StrSplit(text, ',', absl::SkipWhitespace{})) {
              options.counters.emplace_back(absl::StripAsciiWhitespace(name));
            }
          },
          "Up to four counters, such as cycles,instructions or task-clock")
      .is_repeatable = true;
  command
      .add_custom_option(
          "--binary", "PATH",
          [&options](const std::string& path) {
            if (!std::filesystem::exists(path)) {
              throw base::InputError{fmt::format("'{}' does not exist", path)};
            }
            options.binary_copies.emplace_back(path);
          },
          "A copy of a program or library that the run deletes or replaces, or a directory of "
          "copies")
      .is_repeatable = true;
  command.add_flag("--paused", options.paused, "Record nothing until `kappa watch DIR --resume`");
  command.add_custom_option(
      "--window", "A:B", [&options](const std::string& text) { parse_window(text, options); },
      "Record only this span after the start, such as 60:120, 10m: or :30");
}

Action set_up_record_command(Command& command) {
  auto options = std::make_shared<recorder::RecordOptions>();
  add_record_options(command, *options, "-o,--output");
  return [options](MpiSession&) {
    const recorder::RecordResult recorded = recorder::record_program(*options);
    if (recorded.trace)
      recorder::print_message(fmt::format("the trace is {}", recorded.trace->string()));
    return recorded.status;
  };
}

}  // namespace kappa::cli
