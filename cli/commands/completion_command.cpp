// Generates the bash completion script from the command table.
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "cli/command.h"
#include "cli/shared_options.h"

namespace kappa::cli {

namespace {

std::string format_option_cases(const Command& command) {
  std::string cases;
  for (const Command::Option& option : command.options) {
    if (option.names.empty() || option.choices.empty()) continue;
    cases +=
        fmt::format("        {}) words='{}' ;;\n", absl::StrReplaceAll(option.names, {{",", "|"}}),
                    fmt::join(option.choices, " "));
  }
  return cases;
}

// Where there are no words, bash completes file names.
std::string format_bash_completion() {
  std::string names;
  std::string cases;
  for_each_command([&](const CommandEntry& entry, const Command& command) {
    names += fmt::format("{} ", entry.name);
    std::string options = "--help";
    for (const Command::Option& option : command.options) {
      if (!option.names.empty()) options += " " + absl::StrReplaceAll(option.names, {{",", " "}});
    }
    cases += fmt::format(
        "    {})\n      case ${{COMP_WORDS[COMP_CWORD - 1]}} in\n{}"
        "        *) [[ $word != -* ]] || words='{}' ;;\n      esac ;;\n",
        entry.name, format_option_cases(command), options);
  });
  return fmt::format(R"(# shellcheck shell=bash disable=SC2207
_kappa() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case ${{COMP_WORDS[1]}} in
{}  esac
  ((COMP_CWORD > 1)) || words='{}--help --version'
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _kappa kappa
)",
                     cases, names);
}

}  // namespace

Action set_up_completion_command(Command& command) {
  return make_print_action(command, format_bash_completion);
}

}  // namespace kappa::cli
