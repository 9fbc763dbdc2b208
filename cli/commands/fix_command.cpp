#include <fmt/format.h>

#include "base/text/text_layout.h"
#include "cli/output.h"
#include "cli/protected_inputs.h"
#include "cli/rewrite_files.h"
#include "cli/run_analysis.h"
#include "cli/shared_options.h"
#include "recommender/rewrite/patch_set.h"
#include "recommender/rewrite/unified_diff.h"
#include "reports/coverage.h"
#include "reports/formats/patch_json.h"
#include "reports/formatting.h"

namespace kappa::cli {
namespace {

namespace fs = std::filesystem;

struct FixOptions {
  pipeline::AnalysisOptions analysis;
  std::string format = "diff";
  std::optional<fs::path> output;
  bool apply = false;
};

void apply_patches(const recommender::PatchSet& patches, source_mapper::SourceMap& sources) {
  const fs::path root = *sources.get_root();
  std::vector<FileRewrite> rewrites;
  for (auto& [file, text] : recommender::compute_patched_texts(patches.replacements, sources)) {
    rewrites.push_back({root / file, sources.get_text(file).value_or(""), std::move(text)});
  }
  rewrite_files(rewrites);
}

std::string explain_omission(const recommender::Hint& hint, const recommender::PatchSet& patches,
                             model::Ticks min_gain) {
  if (hint.patch.empty())
    return hint.blocker.empty() ? "This hint has no automatic patch." : hint.blocker;
  if (!hint.prediction.is_known)
    return "The patch is safe, but the trace cannot tell what it gains.";
  if (hint.prediction.gain <= min_gain) return "The patch is safe, but no gain is predicted.";
  const bool has_conflict =
      std::ranges::any_of(patches.hints, [&](const recommender::Hint* selected) {
        return !recommender::are_compatible(*selected, hint);
      });
  return has_conflict ? "The patch is safe, but a better one changes the same code."
                      : "The patch is safe, but it adds no gain to the others.";
}

std::string explain_patches(const pipeline::Analysis& analysis,
                            const recommender::PatchSet& patches, model::Ticks min_gain,
                            bool is_applied) {
  const reports::Report& report = analysis.report;
  const auto format_prediction = [&](const analysis::Prediction& prediction) {
    return prediction.is_known
               ? reports::format_gain(report, analysis.trace.to_seconds(prediction.gain),
                                      prediction.is_upper_bound)
               : "";
  };
  base::Page page{{}};
  for (const std::string& statement : reports::describe_gaps(report)) page.add_paragraph(statement);
  if (patches.hints.empty()) {
    page.add_paragraph("No patch is both safe and predicted to gain time.");
  } else {
    page.add_paragraph(fmt::format(
        "{} {}, {}.",
        patches.hints.size() == 1 ? "1 patch" : fmt::format("{} patches", patches.hints.size()),
        is_applied ? "written" : "to write with --apply", format_prediction(patches.prediction)));
  }
  std::set<std::string> reported_hints;
  for (const recommender::Hint* hint : patches.hints) {
    page.add_paragraph(fmt::format("{}: {}", hint->id, hint->text), "  ");
    reported_hints.insert(hint->patch);
  }
  bool is_first = true;
  for (std::size_t finding_index = 0; finding_index < analysis.hints.size(); ++finding_index) {
    for (const recommender::Hint& hint : analysis.hints[finding_index]) {
      if (!reported_hints.insert(hint.patch.empty() ? hint.text + hint.blocker : hint.patch).second)
        continue;
      page.add_blank_line();
      if (std::exchange(is_first, false)) page.add_paragraph("Not patched:");
      const auto source =
          analysis.sources->find_source_location(analysis.findings[finding_index].path, false);
      const std::string predicted = format_prediction(hint.prediction);
      page.add_paragraph(
          fmt::format("{}{}{}", hint.id,
                      source ? " at " + reports::format_source_location(*source) : "",
                      predicted.empty() ? "" : ", " + predicted),
          "  ");
      page.add_paragraph(hint.text, "    ");
      page.add_paragraph(explain_omission(hint, patches, min_gain), "    ");
    }
  }
  for (const source_mapper::SourceMap::Note& note : analysis.sources->get_notes()) {
    page.add_blank_line();
    page.add_paragraph(note.message, "Note: ");
  }
  return page.take_text();
}

int run_fix(MpiSession& session, const FixOptions& options) {
  protect_inputs(options.output, options.analysis);
  Output output{options.output};
  model::Ticks min_gain = 0;
  recommender::PatchSet patches;
  const std::unique_ptr<pipeline::Analysis> analysis =
      run_analysis(session, options.analysis, [&](pipeline::Analysis& completed_analysis) {
        min_gain = completed_analysis.trace.to_ticks(completed_analysis.report.trace.working_s *
                                                     pattern_rules::min_significant_share);
        patches = recommender::select_patches(completed_analysis.hints, *completed_analysis.sources,
                                              completed_analysis.predict, min_gain);
      });
  protect_sources(options.output, *analysis);
  source_mapper::SourceMap& sources = *analysis->sources;
  const std::string diff = recommender::make_unified_diff(patches.replacements, sources);
  output.write_text(
      options.format == "json"
          ? reports::format_patch_json(diff, analysis->trace.to_seconds(patches.prediction.gain))
          : diff);
  if (options.apply && !diff.empty()) apply_patches(patches, sources);
  output.commit_output();
  fmt::print(stderr, "{}", explain_patches(*analysis, patches, min_gain, options.apply));
  return 0;
}

}  // namespace

Action set_up_fix_command(Command& command) {
  auto options = std::make_shared<FixOptions>();
  add_trace_argument(command, options->analysis);
  add_analysis_options(command, options->analysis);
  for (Command::Option& option : command.options) option.required |= option.names == "--source";
  command
      .add_option("--format", "FORMAT", options->format, "A unified diff, or JSON that holds one")
      .set_choices({"diff", "json"});
  command.add_option("-o,--output", "FILE", options->output, "Write the diff to this file");
  command.add_flag("--apply", options->apply, "Change the sources: all the files, or none");
  return [options](MpiSession& session) { return run_fix(session, *options); };
}

}  // namespace kappa::cli
