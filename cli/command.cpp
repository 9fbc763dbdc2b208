#include "cli/command.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <cmath>

#include "base/input_error.h"

namespace kappa::cli {

namespace {

template <class Integer>
void parse_unsigned(const std::string& text, Integer& value) {
  if (!absl::SimpleAtoi(text, &value)) {
    throw base::InputError{fmt::format("expected a non-negative integer, got '{}'", text)};
  }
}

bool parse_non_negative(absl::string_view text, double& value) {
  return absl::SimpleAtod(text, &value) && std::isfinite(value) && value >= 0;
}

}  // namespace

void parse_value(const std::string& text, std::string& value) { value = text; }
void parse_value(const std::string& text, unsigned& value) { parse_unsigned(text, value); }
void parse_value(const std::string& text, std::uint64_t& value) { parse_unsigned(text, value); }

void parse_value(const std::string& text, std::filesystem::path& value) {
  if (text.empty()) throw base::InputError{"the path is empty"};
  value = text;
}

void parse_value(const std::string& text, double& value) {
  if (!parse_non_negative(absl::StripSuffix(text, "%"), value)) {
    throw base::InputError{fmt::format("expected a non-negative number, got '{}'", text)};
  }
}

std::uint64_t parse_size(const std::string& text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view number = lower;
  if (!absl::ConsumeSuffix(&number, "ib")) absl::ConsumeSuffix(&number, "b");
  const std::size_t unit =
      number.empty() ? std::string_view::npos : std::string_view{"kmgt"}.find(number.back());
  double scale = 1;
  if (unit != std::string_view::npos) {
    scale = std::pow(1024.0, static_cast<double>(unit + 1));
    number.remove_suffix(1);
  }
  double amount = 0;
  if (!parse_non_negative(number, amount) || amount * scale < 1 || amount * scale >= 0x1p63) {
    throw base::InputError{fmt::format("'{}' is not a size, such as 512M or 2G", text)};
  }
  return static_cast<std::uint64_t>(amount * scale);
}

Command::Option& Command::add_flag(std::string names, bool& target, std::string help) {
  return add_custom_option(
      std::move(names), "", [&target](const std::string&) { target = true; }, std::move(help));
}

Command::Option& Command::add_custom_option(std::string names, std::string value_name,
                                            ValueParser parse, std::string help) {
  return options.emplace_back(
      Option{std::move(names), std::move(value_name), std::move(help), std::move(parse)});
}

void for_each_command(const std::function<void(const CommandEntry&, const Command&)>& visit) {
  for (const CommandEntry& entry : get_commands()) {
    if (entry.summary.empty()) continue;
    Command command;
    const Action target_owner = entry.setup(command);
    visit(entry, command);
  }
}

std::string describe_option(const Command::Option& option) {
  if (option.choices.empty()) return option.help;
  return fmt::format("{} ({})", option.help, fmt::join(option.choices, ", "));
}

std::string format_synopsis(std::string_view name, const Command& command) {
  std::string text = fmt::format("kappa {}", name);
  bool has_optional = false;
  for (const Command::Option& option : command.options) {
    const std::string value = option.value_name + (option.is_repeatable ? "..." : "");
    if (option.names.empty()) {
      text += option.required ? " " + value : " [" + value + "]";
    } else if (option.required) {
      text += " " + option.names.substr(0, option.names.find(',')) + " " + value;
    } else {
      has_optional = true;
    }
  }
  if (has_optional) text += " [options]";
  if (command.wrapped_command != nullptr) text += " -- COMMAND...";
  return text;
}

}  // namespace kappa::cli
