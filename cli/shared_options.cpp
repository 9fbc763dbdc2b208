#include "cli/shared_options.h"

#include "cli/output.h"

namespace kappa::cli {

void add_trace_argument(Command& command, pipeline::AnalysisOptions& options) {
  command.add_argument("TRACE", options.trace,
                       "An OTF2 anchor file, or a directory that holds one");
}

void add_output_option(Command& command, std::optional<std::filesystem::path>& output) {
  command.add_option("-o,--output", "FILE", output, "Write to this file, not to standard output");
}

Action make_print_action(Command& command, std::string (*generate_text)()) {
  auto path = std::make_shared<std::optional<std::filesystem::path>>();
  add_output_option(command, *path);
  return [=](MpiSession&) {
    write_output(*path, generate_text());
    return 0;
  };
}

void add_analysis_options(Command& command, pipeline::AnalysisOptions& options) {
  command.add_option("--source", "DIR", options.sources.source_directory,
                     "Where the sources are now");
  command.add_option("-p", "BUILD_DIR", options.sources.build_directory,
                     "The directory that holds compile_commands.json");
  command.add_option("--build", "COMMAND", options.sources.build_command,
                     "Take the compile commands from this build, run in a copy of the sources");
  command.add_option("-D", "NAME[=VALUE]", options.sources.defined_macros,
                     "A macro that the build defines; may be repeated");
  command.add_option("-U", "NAME", options.sources.undefined_macros,
                     "A macro that the build does not define; may be repeated");
  command.add_option("-I", "DIR", options.sources.include_directories,
                     "A directory that the build searches for headers; may be repeated");
  command.add_option("--rules", "PATH", options.rules,
                     "A rule file or directory, tried before the built-in rules; may be repeated");
  command.add_option("-j,--jobs", "N", options.jobs, "Threads to use; every core by default");
  command.add_custom_option(
      "--memory-limit", "SIZE",
      [&options](const std::string& text) { options.memory_limit = parse_size(text); },
      "Such as 2G; tables that do not fit go to temporary files");
  command.add_option("--region", "NAME", options.region, "Count only time in this region");
  command.add_option("--time", "A:B", options.time, "Count only this span, in seconds");
  command.add_option("--iterations", "A:B", options.iterations,
                     "Count only these iterations of the main loop");
  command.add_option("--what-if", "QUESTION", options.what_if,
                     "NAME=2x, NAME=balanced or network=free; may be repeated");
}

}  // namespace kappa::cli
