// Declares a command's arguments. Each command has one file in commands/ and one entry in the table
// in main.cpp.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/mpi_session.h"

namespace kappa::cli {

// Each overload parses `text` into `value`, or throws InputError.
void parse_value(const std::string& text, std::string& value);
void parse_value(const std::string& text, std::filesystem::path& value);
void parse_value(const std::string& text, unsigned& value);
void parse_value(const std::string& text, std::uint64_t& value);
/// Accepts a non-negative number, with an optional trailing %.
void parse_value(const std::string& text, double& value);

template <class Value>
void parse_value(const std::string& text, std::optional<Value>& value) {
  parse_value(text, value.emplace());
}
template <class Value>
void parse_value(const std::string& text, std::vector<Value>& values) {
  parse_value(text, values.emplace_back());
}

/// Parses a size such as 2G, 512MiB or 1.5g into bytes. Throws InputError.
std::uint64_t parse_size(const std::string& text);

/// The options of one command, as data for the parser, the manual page and the completion. The
/// target variables must outlive it: keep them in a shared_ptr that the Action holds.
class Command {
 public:
  using ValueParser = std::function<void(const std::string&)>;

  struct Option {
    std::string names;       // "-o,--output"; empty for a positional argument
    std::string value_name;  // "FILE"; empty for a flag
    std::string help;
    ValueParser parse;
    std::vector<std::string> choices;
    bool is_repeatable = false;
    bool required = false;
    bool takes_list = false;  // all the values up to the next option
    std::string alternative;  // an option that may be given in place of this required one

    Option& set_choices(std::vector<std::string> values) {
      choices = std::move(values);
      return *this;
    }
    Option& set_required(bool is_required = true) {
      required = is_required;
      return *this;
    }
  };

  /// Declares an option without a value, which sets `target` to true.
  Option& add_flag(std::string names, bool& target, std::string help);
  /// Declares an option whose value is passed to `parse`, which may throw InputError.
  Option& add_custom_option(std::string names, std::string value_name, ValueParser parse,
                            std::string help);

  /// Declares an option whose value is parsed into `target`. It is repeatable if `target` is a
  /// vector.
  template <class Value>
  Option& add_option(std::string names, std::string value_name, Value& target, std::string help) {
    Option& new_option = add_custom_option(
        std::move(names), std::move(value_name),
        [&target](const std::string& text) { parse_value(text, target); }, std::move(help));
    new_option.is_repeatable = requires { target.emplace_back(); };
    return new_option;
  }
  /// Declares a positional argument. It is required unless `target` is an optional.
  template <class Value>
  Option& add_argument(std::string value_name, Value& target, std::string help) {
    constexpr bool is_optional = requires { target.has_value(); };
    return add_option("", std::move(value_name), target, std::move(help))
        .set_required(!is_optional);
  }
  /// Stores in `target` the user's command line, unparsed: all that follows `--` or the last
  /// option.
  void set_wrapped_command(std::vector<std::string>& target) { wrapped_command = &target; }

  std::list<Option> options;
  std::vector<std::string>* wrapped_command = nullptr;
};

/// Runs after the arguments are parsed, and returns the exit status. It may throw InputError.
using Action = std::function<int(MpiSession&)>;

/// Declares a command's arguments on `command`, and returns the action that uses them.
using CommandSetup = Action (*)(Command& command);

struct CommandEntry {
  std::string_view name;
  std::string_view summary;  // empty for a command that only Kappa itself calls
  CommandSetup setup;
};

/// Returns all commands, in the order of the help.
std::span<const CommandEntry> get_commands();

/// Calls `visit` with the entry and the declared options of each command that the help lists.
void for_each_command(const std::function<void(const CommandEntry&, const Command&)>& visit);

/// Returns the help text of `option`, followed by its choices.
std::string describe_option(const Command::Option& option);

/// Returns, for example, "kappa diff BEFORE AFTER [options]".
std::string format_synopsis(std::string_view name, const Command& command);

/// Parses `arguments` into the targets of `command`. Returns false if it printed help instead.
/// Throws InputError on bad usage.
bool parse_arguments(const CommandEntry& entry, const Command& command,
                     std::vector<std::string> arguments);

}  // namespace kappa::cli
