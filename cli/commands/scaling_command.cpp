#include "base/input_error.h"
#include "cli/comparison_options.h"

namespace kappa::cli {

Action set_up_scaling_command(Command& command) {
  struct Options : ComparisonOptions {
    std::vector<std::filesystem::path> runs;
    bool weak = false;
    bool strong = false;
  };
  auto options = std::make_shared<Options>();
  command.add_argument("RUN", options->runs, "Two or more traces or saved JSON reports");
  command.add_flag("--strong", options->strong, "All runs solve the same problem (the default)");
  command.add_flag("--weak", options->weak, "The problem grows with the run");
  add_comparison_options(command, *options);
  return [options](MpiSession& session) {
    if (options->runs.size() < 2) throw base::InputError{"scaling needs two or more runs"};
    if (options->weak && options->strong)
      throw base::InputError{"give --weak or --strong, not both"};
    Output output{options->output};
    const std::vector<reports::Report> reports = load_runs(session, options->runs, *options);
    write_comparison(output, reports::compute_scaling(reports, options->weak), options->format);
    return 0;
  };
}

}  // namespace kappa::cli
