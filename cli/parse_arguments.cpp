// The only file that includes CLI11.
#include <fmt/format.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>

#include "base/input_error.h"
#include "cli/command.h"

namespace kappa::cli {

namespace {

class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(std::string usage) : usage_{std::move(usage)} { column_width(30); }

  std::string make_usage(const CLI::App*, std::string) const override {
    return "\nUsage: " + usage_ + "\n";
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    const bool named_value = !option->get_positional() && !option->get_type_name().empty();
    return named_value ? " " + option->get_type_name() : "";
  }

 private:
  std::string usage_;
};

void parse_option_value(const Command::Option& option, const std::string& name,
                        const std::string& value) {
  try {
    if (!option.choices.empty() && !std::ranges::contains(option.choices, value)) {
      throw base::InputError{
          fmt::format("'{}' is not one of {}", value, fmt::join(option.choices, ", "))};
    }
    option.parse(value);
  } catch (const base::InputError& error) {
    throw CLI::ValidationError{name, error.what()};
  }
}

void declare_option(CLI::App& parser, const Command::Option& option) {
  const std::string help = describe_option(option);
  if (option.value_name.empty()) {
    parser.add_flag_callback(option.names, [&option] { option.parse(""); }, help)->type_name("");
    return;
  }
  const bool positional = option.names.empty();
  const std::string name = positional ? option.value_name : option.names;
  const auto parse_values = [&option, name](const CLI::results_t& values) {
    for (const std::string& value : values) parse_option_value(option, name, value);
    return true;
  };
  CLI::Option* parser_option = parser.add_option(name, CLI::callback_t{parse_values}, help);
  parser_option->type_name(option.value_name)
      ->required(option.required && option.alternative.empty());
  if (option.is_repeatable && (positional || option.takes_list))
    parser_option->expected(1, -1)->allow_extra_args();
  parser_option->multi_option_policy(option.is_repeatable ? CLI::MultiOptionPolicy::TakeAll
                                                          : CLI::MultiOptionPolicy::TakeLast);
}

/// Removes the wrapped command from the end of `arguments`, and returns it.
std::vector<std::string> extract_wrapped_command(const CLI::App& parser,
                                                 std::vector<std::string>& arguments) {
  std::size_t own_argument_count = 0;
  while (own_argument_count < arguments.size() && arguments[own_argument_count].starts_with('-') &&
         arguments[own_argument_count] != "--") {
    const CLI::Option* option = parser.get_option_no_throw(arguments[own_argument_count]);
    own_argument_count += option != nullptr && option->get_expected_min() > 0 ? 2 : 1;
  }
  if (own_argument_count >= arguments.size()) return {};
  std::vector<std::string> command{
      arguments.begin() + own_argument_count + (arguments[own_argument_count] == "--" ? 1 : 0),
      arguments.end()};
  arguments.resize(own_argument_count);
  return command;
}

}  // namespace

bool parse_arguments(const CommandEntry& entry, const Command& command,
                     std::vector<std::string> arguments) {
  CLI::App parser{std::string{entry.summary}};
  parser.formatter(std::make_shared<HelpFormatter>(format_synopsis(entry.name, command)));
  parser.set_help_flag("-h,--help", "Print this help");
  for (const Command::Option& option : command.options) declare_option(parser, option);
  if (command.wrapped_command != nullptr)
    *command.wrapped_command = extract_wrapped_command(parser, arguments);

  std::ranges::reverse(arguments);
  try {
    parser.parse(arguments);
    for (const Command::Option& option : command.options) {
      if (option.alternative.empty()) continue;
      if (parser.count(option.value_name) + parser.count(option.alternative) == 0) {
        throw CLI::RequiredError{option.value_name + " or " + option.alternative};
      }
    }
    if (command.wrapped_command != nullptr && command.wrapped_command->empty()) {
      throw CLI::RequiredError{"A command to run, after --,"};
    }
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", parser.help());
    return false;
  } catch (const CLI::ParseError& error) {
    throw base::InputError{fmt::format("{}. See `kappa {} --help`.", error.what(), entry.name)};
  }
  return true;
}

}  // namespace kappa::cli
