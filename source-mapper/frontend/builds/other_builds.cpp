#include "source-mapper/frontend/builds/other_builds.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "source-mapper/frontend/builds/configuration_search.h"

namespace kappa::source_mapper {
namespace {

constexpr const char* flags_advice = "Give the build's flags with --build, -p, or -D, -U and -I.";

using BranchKey = std::pair<std::string, std::size_t>;

/// A configuration in which a unit has errors that it did not have in the first parse.
struct FailedConfiguration {
  const BuildConfiguration* configuration;
  std::string unit;
  ParseResult result;
};

std::string describe_configuration(const BuildConfiguration& configuration) {
  if (configuration.differences.empty())
    return "with the preprocessor branches that the build's compiler takes";
  return fmt::format("with {}", fmt::join(configuration.differences, " and "));
}

std::string find_unsupported_flag(const BuildConfiguration& configuration, SourceTree& tree) {
  for (const auto& [unit, job] : configuration.jobs) {
    if (job.unsupported_flag.empty()) continue;
    return fmt::format(
        "{} is compiled with {}, which Kappa cannot apply and which may change what the code "
        "means. Make the change by hand.",
        tree.get_relative_path(unit), job.unsupported_flag);
  }
  return "";
}

// Whether an error at `line` of `branch` lies in code that the traced program does not have.
bool is_error_absent(const ConditionalBranch& branch, int line, const BranchEvidence& binary,
                     SourceTree& tree) {
  if (line < branch.first_line || line > branch.last_line) return false;
  // The branch may also define macros and types, as long as the error is in a function's call.
  const std::string text{branch.span.get_text(tree.get_text(branch.file).value_or(""))};
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  const std::string& error_text =
      lines[std::min<std::size_t>(line - branch.first_line + 1, lines.size() - 1)];
  ConditionalBranch code = branch;
  code.has_only_code |= text.contains('{') && error_text.contains('(') &&
                        absl::ascii_isblank(error_text[0]) && !error_text.contains('#');
  return binary.is_absent(code);
}

// A configuration with errors is no real build, unless the errors come from what is missing here: a
// library, a macro's real value, or a feature of another compiler. That may be so where it takes a
// branch that no other configuration has compiled.
bool may_be_real_build(const FailedConfiguration& failure,
                       const std::set<BranchKey>& compiled_branches, ConfigurationSearch& search,
                       SourceTree& tree) {
  const BuildConfiguration& configuration = *failure.configuration;
  if (failure.result.has_error_directive || configuration.has_other_header) return false;
  if (configuration.has_other_command || configuration.differences.empty()) return true;
  if (std::ranges::includes(compiled_branches, configuration.taken_branches)) return false;
  const BranchEvidence binary = search.get_binary_evidence(failure.unit);
  return std::ranges::none_of(failure.result.branches, [&](const ConditionalBranch& branch) {
    return branch.is_taken && !compiled_branches.contains(branch.get_key()) &&
           std::ranges::any_of(failure.result.error_lines, [&](const auto& error) {
             return error.first == branch.file &&
                    is_error_absent(branch, error.second, binary, tree);
           });
  });
}

class ConfigurationVisitor {
 public:
  ConfigurationVisitor(SourceMap& sources, bool is_traced_program, const BuildVisitor& visit)
      : sources_{sources}, search_{sources.get_code_base(), is_traced_program}, visit_{visit} {
    units_.insert_range(sources.get_code_base().get_units() | std::views::keys);
  }

  std::string visit_until_stable() {
    for (const auto& [unit, parsed] : sources_.get_code_base().get_units()) {
      if (parsed.result.overridable_header.empty()) continue;
      return fmt::format("{} is included through a macro that the build can override. {}",
                         parsed.result.overridable_header, flags_advice);
    }
    // A branch may call into a file that was not parsed, and which has conditionals of its own.
    for (std::size_t unit_count = 0; unit_count != units_.size();) {
      unit_count = units_.size();
      if (std::string blocker = visit_configurations(); !blocker.empty()) return blocker;
    }
    return "";
  }

 private:
  std::string visit_configurations() {
    const ConfigurationSearch::Result result = search_.enumerate_configurations(units_);
    if (!result.is_complete) {
      return fmt::format(
          "The preprocessor allows too many builds to prove the change for each. They depend on, "
          "among others, {}. {}",
          fmt::join(result.open_inputs, ", "), flags_advice);
    }
    if (std::ranges::all_of(result.configurations, &BuildConfiguration::contradicts_binary)) {
      return fmt::format(
          "The traced program has code from a preprocessor branch that the known flags skip. {}",
          flags_advice);
    }
    const std::size_t unit_count = units_.size();
    std::vector<FailedConfiguration> failures;
    std::set<BranchKey> compiled_branches;
    for (const BuildConfiguration& configuration : result.configurations) {
      std::string blocker =
          find_unsupported_flag(configuration, sources_.get_code_base().get_source_tree());
      if (!blocker.empty()) return blocker;
      if (!configuration.is_first_parse) {
        SourceMap variant = parse_configuration(configuration);
        if (units_.size() != unit_count) return "";
        if (std::optional failure = find_new_errors(configuration, variant.get_code_base())) {
          failures.push_back(std::move(*failure));
          continue;
        }
        if (!visit_(variant, describe_configuration(configuration))) return "";
        units_.insert_range(variant.get_code_base().get_units() | std::views::keys);
      }
      compiled_branches.insert_range(configuration.taken_branches);
    }
    for (const FailedConfiguration& failure : failures) {
      if (failures.size() < result.configurations.size() &&
          !may_be_real_build(failure, compiled_branches, search_,
                             sources_.get_code_base().get_source_tree()))
        continue;
      return fmt::format("{} does not parse {} ({}), and the build may be that one. {}",
                         sources_.get_code_base().get_source_tree().get_relative_path(failure.unit),
                         describe_configuration(*failure.configuration), failure.result.first_error,
                         flags_advice);
    }
    return "";
  }

  // Adds to `units_` the files that the configuration turns out to need.
  SourceMap parse_configuration(const BuildConfiguration& configuration) {
    ProgramVariant variant = sources_.get_code_base().get_variant();
    variant.jobs = configuration.jobs;
    SourceMap sources{sources_, std::move(variant)};
    sources.get_code_base().load_units(std::vector<std::string>{units_.begin(), units_.end()});
    sources.get_code_base().load_program();
    units_.insert_range(sources.get_code_base().get_units() | std::views::keys);
    return sources;
  }

  std::optional<FailedConfiguration> find_new_errors(const BuildConfiguration& configuration,
                                                     const CodeBase& code) {
    for (const auto& [unit, parsed] : code.get_units()) {
      // A unit that the first parse did not need counts as unknown code if it has errors.
      const ParsedUnit* first = sources_.get_code_base().find_unit(unit);
      if (parsed.result.error_count > 0 && first != nullptr && first->result.error_count == 0)
        return FailedConfiguration{&configuration, unit, parsed.result};
    }
    return std::nullopt;
  }

  SourceMap& sources_;
  ConfigurationSearch search_;
  const BuildVisitor& visit_;
  std::set<std::string> units_;
};

}  // namespace

std::string visit_other_configurations(SourceMap& sources, bool is_traced_program,
                                       const BuildVisitor& visit) {
  return ConfigurationVisitor{sources, is_traced_program, visit}.visit_until_stable();
}

}  // namespace kappa::source_mapper
