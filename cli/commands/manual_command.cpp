// Generates the manual page from the command table.
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "cli/command.h"
#include "cli/shared_options.h"

namespace kappa::cli {

namespace {

std::string escape_roff(std::string_view text) {
  return "\\&" + absl::StrReplaceAll(std::string{text}, {{"\\", "\\e"}, {"-", "\\-"}});
}

std::string format_manual_page() {
  std::string page = R"(.TH KAPPA 1 "" "Kappa )" KAPPA_VERSION R"(" "User Commands"
.SH NAME
kappa \- find where an MPI or OpenMP program loses time, and what to change
.SH SYNOPSIS
.B kappa
.I COMMAND
[arguments]
.SH DESCRIPTION
Kappa reads an OTF2 trace, ranks its inefficiencies by lost time, finds their causes and source
lines, and says what to change and how much that will gain.
.SH COMMANDS
)";
  for_each_command([&](const CommandEntry& entry, const Command& command) {
    page += fmt::format(".SS {}\n{}.\n", escape_roff(format_synopsis(entry.name, command)),
                        escape_roff(entry.summary));
    for (const Command::Option& option : command.options) {
      page += fmt::format(".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}.\n",
                          escape_roff(absl::StrReplaceAll(option.names, {{",", ", "}})),
                          option.names.empty() ? "" : " ", escape_roff(option.value_name),
                          escape_roff(describe_option(option)));
    }
  });
  return page + R"(.SH EXIT STATUS
0 when done, 1 where a budget is exceeded, and 2 for bad usage or unusable input.
.B record
and
.B run
pass on the command's own failure.
.SH ENVIRONMENT
.TP
.B NO_COLOR
If it is set and not empty, reports have no colour.
.SH SEE ALSO
The manual in
.I share/doc/kappa
under the installation's prefix.
)";
}

}  // namespace

Action set_up_manual_command(Command& command) {
  return make_print_action(command, format_manual_page);
}

}  // namespace kappa::cli
