#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>

#include "base/input_error.h"
#include "base/text/plain_text.h"
#include "cli/command.h"

namespace kappa::cli {

// One line here and one in the table for each command.
Action set_up_analyze_command(Command&);
Action set_up_fix_command(Command&);
Action set_up_run_command(Command&);
Action set_up_record_command(Command&);
Action set_up_watch_command(Command&);
Action set_up_diff_command(Command&);
Action set_up_scaling_command(Command&);
Action set_up_view_command(Command&);
Action set_up_rules_command(Command&);
Action set_up_export_command(Command&);
Action set_up_completion_command(Command&);
Action set_up_manual_command(Command&);

std::span<const CommandEntry> get_commands() {
  static constexpr CommandEntry table[] = {
      {"run", "Record a command, then analyse its trace", set_up_run_command},
      {"record", "Run a command and write its trace", set_up_record_command},
      {"watch", "Show where each rank of a running program is, and steer it", set_up_watch_command},
      {"analyze", "Find where a trace loses time, why, and what to change", set_up_analyze_command},
      {"fix", "Print or apply the patches that are safe and predicted to gain", set_up_fix_command},
      {"diff", "Compare two runs: what got slower, and which findings changed",
       set_up_diff_command},
      {"scaling", "Compare runs of several sizes: what scales worst", set_up_scaling_command},
      {"view", "Explore the findings and the timeline in a browser", set_up_view_command},
      {"export", "Write a trace and its waits for Paraver or Perfetto", set_up_export_command},
      {"rules", "List the rules, or explain one", set_up_rules_command},
      {"completion", "Print a script that completes commands in bash", set_up_completion_command},
      {"manual", "", set_up_manual_command},
  };
  return table;
}

namespace {

void print_overview() {
  fmt::print("Kappa finds where an MPI or OpenMP program loses time, and what to change.\n\n");
  fmt::print("Usage: kappa COMMAND [arguments]\n\n");
  for (const CommandEntry& entry : get_commands()) {
    if (!entry.summary.empty()) fmt::print("  {:<12}{}\n", entry.name, entry.summary);
  }
  fmt::print(
      "\n`kappa COMMAND --help` lists a command's options, `kappa --version` the version.\n");
}

int dispatch_command(MpiSession& session, std::vector<std::string> arguments) {
  if (arguments.empty()) throw base::InputError{"no command given. `kappa --help` lists them."};
  if (arguments[0] == "help" && arguments.size() > 1) arguments = {arguments[1], "--help"};
  const std::string name = arguments[0];
  if (name == "--version") {
    fmt::print("kappa {}\n", KAPPA_VERSION);
    return 0;
  }
  if (name == "--help" || name == "-h" || name == "help") {
    print_overview();
    return 0;
  }
  const auto entry =
      std::ranges::find(get_commands(), name == "analyse" ? "analyze" : name, &CommandEntry::name);
  if (entry == get_commands().end()) {
    throw base::InputError{
        fmt::format("there is no command '{}'. `kappa --help` lists them.", name)};
  }
  Command command;
  const Action action = entry->setup(command);
  if (!parse_arguments(*entry, command, {arguments.begin() + 1, arguments.end()})) return 0;
  return action(session);
}

/// Prints the exception that is being handled, and returns the exit status.
int report_current_exception() noexcept {
  const auto print_error = [](std::string_view message) {
    std::fputs(fmt::format("kappa: {}\n", base::to_printable_lines(message)).c_str(), stderr);
  };
  try {
    if (const std::exception_ptr exception = std::current_exception())
      std::rethrow_exception(exception);
    print_error("internal error: std::terminate was called");
  } catch (const std::bad_alloc&) {
    std::fputs("kappa: out of memory. With --memory-limit, large tables go to temporary files.\n",
               stderr);
  } catch (const std::runtime_error& error) {  // InputError or a system error
    print_error(error.what());
  } catch (const std::exception& error) {
    print_error(fmt::format("internal error: {}", error.what()));
  } catch (...) {
    print_error("internal error: an exception of unknown type");
  }
  return 2;
}

}  // namespace
}  // namespace kappa::cli

int main(int argc, char** argv) {
  // For an exception that leaves a thread or a noexcept function.
  std::set_terminate([] { std::_Exit(kappa::cli::report_current_exception()); });
  try {
    kappa::cli::MpiSession session;
    return kappa::cli::dispatch_command(session, {argv + 1, argv + argc});
  } catch (const kappa::cli::WorkerFinished&) {
    return 0;
  } catch (...) {
    return kappa::cli::report_current_exception();
  }
}
