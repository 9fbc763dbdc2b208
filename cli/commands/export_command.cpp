#include "base/input_error.h"
#include "cli/commands/analyze_command.h"
#include "cli/output.h"
#include "cli/protected_inputs.h"
#include "cli/run_analysis.h"
#include "cli/shared_options.h"
#include "exporters/exports.h"

namespace kappa::cli {

namespace {

namespace fs = std::filesystem;

exporters::Sink make_sink(Output& output) {
  return [&output](std::string_view bytes) { output.write_text(bytes); };
}

void write_paraver(MpiSession& session, const pipeline::AnalysisOptions& options, fs::path path) {
  if (path == "-")
    throw base::InputError{"a Paraver trace is three files, so -o must name the .prv file"};
  if (path.extension() != ".prv") path += ".prv";  // Paraver opens no other
  const std::array<fs::path, 3> paths{path, fs::path{path}.replace_extension(".pcf"),
                                      fs::path{path}.replace_extension(".row")};
  for (const fs::path& output_path : paths) protect_inputs(output_path, options);
  Output prv{paths[0]};
  Output pcf{paths[1]};
  Output row{paths[2]};
  const auto analysis =
      analyze_with_timelines(session, options, [&](reports::Report&, const timeline::Run& run) {
        exporters::export_paraver(run, make_sink(prv), make_sink(pcf), make_sink(row));
      });
  for (const fs::path& output_path : paths) protect_sources(output_path, *analysis);
  for (Output* output : {&pcf, &row, &prv}) output->commit_output();
  print_coverage_gaps(analysis->report);
}

void write_perfetto(MpiSession& session, const pipeline::AnalysisOptions& options,
                    const fs::path& path) {
  protect_inputs(path, options);
  Output output{path};
  const auto export_run =
      path.extension() == ".json" ? exporters::export_trace_events : exporters::export_perfetto;
  const auto analysis = analyze_with_timelines(
      session, options,
      [&](reports::Report&, const timeline::Run& run) { export_run(run, make_sink(output)); });
  protect_sources(path, *analysis);
  output.commit_output();
  print_coverage_gaps(analysis->report);
}

}  // namespace

Action set_up_export_command(Command& command) {
  struct Options {
    pipeline::AnalysisOptions analysis;
    std::string format;
    fs::path output;
  };
  auto options = std::make_shared<Options>();
  add_trace_argument(command, options->analysis);
  command.add_option("--format", "FORMAT", options->format, "The tool to write for")
      .set_choices({"paraver", "perfetto"})
      .set_required();
  command
      .add_option("-o,--output", "PATH", options->output,
                  "The .prv file; for Perfetto, a .pftrace or a .json file")
      .set_required();
  add_analysis_options(command, options->analysis);
  return [options](MpiSession& session) {
    session.disable_distribution();  // one output stream holds all locations
    if (options->format == "paraver") {
      write_paraver(session, options->analysis, options->output);
    } else {
      write_perfetto(session, options->analysis, options->output);
    }
    return 0;
  };
}

}  // namespace kappa::cli
