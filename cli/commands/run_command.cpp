#include <fmt/format.h>

#include <memory>

#include "cli/commands/analyze_command.h"
#include "cli/commands/record_command.h"
#include "cli/protected_inputs.h"
#include "cli/shared_options.h"
#include "recorder/trace_directory.h"
#include "source-mapper/frontend/builds/build_capture.h"

namespace kappa::cli {
namespace {

struct RunOptions {
  recorder::RecordOptions record;
  pipeline::AnalysisOptions analysis;
  ReportOptions report;
};

/// Keeps the report from replacing a script, an input or a result of the recorded command.
void protect_command_files(const RunOptions& options) {
  constexpr std::string_view role = "a file of the recorded command";
  protect_file(options.report.output, "/dev/stdin", role);
  for (const std::string& argument : options.record.command) {
    protect_file(options.report.output, argument, role);
    protect_file(options.report.output, argument.substr(argument.find('=') + 1), role);
  }
  protect_unless_report(options.report.output);
}

int record_and_analyze(MpiSession& session, RunOptions& options) {
  check_report_path(options.analysis, options.report);
  protect_command_files(options);
  // What the program prints must not end up inside a report that another program reads.
  options.record.output_to_stderr =
      options.report.format != "text" && options.report.output.value_or("-") == "-";
  // The program that is about to run must be the one that --build makes.
  if (const source_mapper::SourceOptions& sources = options.analysis.sources;
      sources.build_command) {
    const auto source_directory =
        std::filesystem::weakly_canonical(sources.source_directory.value_or("."));
    source_mapper::run_build(*sources.build_command, source_mapper::select_build_directory(
                                                         *sources.build_command, source_directory));
  }
  const recorder::RecordResult recorded = recorder::record_program(options.record);
  if (!recorded.trace) return recorded.status;
  recorder::print_message(fmt::format("the trace is {}", recorded.trace->string()));
  options.analysis.trace = *recorded.trace;
  try {
    protect_command_files(options);
    const int report_status = analyze_and_report(session, options.analysis, options.report);
    if (recorded.status == 0) return report_status;
  } catch (const WorkerFinished&) {
    throw;
  } catch (const std::exception& error) {
    if (recorded.status == 0) throw;
    recorder::print_message(error.what());
  }
  return recorded.status;
}

}  // namespace

Action set_up_run_command(Command& command) {
  auto options = std::make_shared<RunOptions>();
  add_report_options(command, options->report);
  add_record_options(command, options->record, "--trace");
  add_analysis_options(command, options->analysis);
  return [options](MpiSession& session) { return record_and_analyze(session, *options); };
}

}  // namespace kappa::cli
