#include <set>

#include "pipeline/report_assembly.h"
#include "reports/merge_causes.h"

namespace kappa::pipeline {

namespace {

using u32 = std::uint32_t;

constexpr std::size_t max_run_causes = 100;

/// Merges causes with the same region names and line, which differ only in an outer call site.
void merge_equivalent_causes(std::vector<reports::Report::Cause>& causes) {
  reports::merge_causes(causes, [](const reports::Report::Cause& cause) {
    return std::pair{cause.call_path, cause.source ? cause.source->line : 0};
  });
}

class FindingWriter {
 public:
  FindingWriter(Analysis& analysis, const pattern_rules::Diagnosis& diagnosis)
      : analysis_{analysis},
        trace_{analysis.trace},
        diagnosis_{diagnosis},
        report_{analysis.report} {}

  void add_findings() {
    for (std::size_t finding_index = 0; finding_index < analysis_.findings.size();
         ++finding_index) {
      report_.findings.push_back(
          convert_for_report(analysis_.findings[finding_index], analysis_.hints[finding_index]));
    }
  }

  void add_causes() {
    struct Sum {
      model::Ticks cost = 0;
      std::map<u32, model::Ticks> by_rank;
      std::map<u32, model::Ticks> by_site;
    };
    std::map<model::CallPathId, Sum> sums;
    for (const analysis::DelayCost& delay_cost : diagnosis_.delay_costs) {
      Sum& sum = sums[delay_cost.path];
      sum.cost += delay_cost.cost;
      sum.by_rank[trace_.locations[delay_cost.location].rank] += delay_cost.cost;
      sum.by_site[delay_cost.wait_class] += delay_cost.cost;
    }
    std::vector<std::pair<model::Ticks, model::CallPathId>> order;
    order.reserve(sums.size());
    for (const auto& [path, sum] : sums) order.emplace_back(-sum.cost, path);
    std::ranges::sort(order);
    order.resize(std::min(order.size(), max_run_causes));
    for (const auto& [negated_cost, path] : order) {
      const Sum& sum = sums[path];
      report_.causes.push_back(
          convert_for_report({path, sum.cost, select_significant_keys(sum.by_rank)}));
      report_.causes.back().site_count = select_significant_keys(sum.by_site).size();
    }
    merge_equivalent_causes(report_.causes);
  }

  void add_structure(const std::optional<analysis::MainLoop>& loop) {
    for (const pattern_rules::PhaseSummary& structure : diagnosis_.structures) {
      report_.structures.push_back({structure.kind, structure.description, structure.grid,
                                    trace_.get_region_names(structure.path)});
    }
    if (!loop) return;
    report_.main_loop = {loop->iteration_count,
                         trace_.get_region_names(trace_.paths[loop->call].parent),
                         analysis_.sources->find_loop_location(loop->call)};
    if (report_.main_loop->source) files_.insert(report_.main_loop->source->file);
  }

  void add_notes_and_sources() {
    model::Notes notes = trace_.notes;
    notes.add_notes(diagnosis_.notes);
    for (const auto& [anomaly, entry] : notes.entries) {
      report_.notes.push_back({std::string{model::get_anomaly_name(anomaly)}, entry.count,
                               model::format_anomaly(anomaly, entry), get_gap(anomaly)});
    }
    for (const source_mapper::SourceMap::Note& note : analysis_.sources->get_notes())
      report_.notes.push_back({note.kind, note.count, note.message});
    for (const std::string& file : files_) {
      if (std::optional<std::string> text = analysis_.sources->get_text(file))
        report_.sources[file] = std::move(*text);
    }
  }

 private:
  /// Returns the keys whose time is at least 5% of the largest.
  static std::vector<u32> select_significant_keys(const std::map<u32, model::Ticks>& times) {
    model::Ticks max_time = 0;
    for (const auto& [key, time] : times) max_time = std::max(max_time, time);
    std::vector<u32> keys;
    for (const auto& [key, time] : times) {
      if (time >= max_time / 20) keys.push_back(key);
    }
    return keys;
  }

  /// A pause in the measurement is no gap if it is outside the focus. Its length does not matter:
  /// one that lasts to the end of the run has none in the trace.
  model::CoverageGap get_gap(model::TraceAnomaly anomaly) const {
    const auto is_pause = [this](const analysis::ProfileRow& row) {
      return trace_.get_region(row.path).role == model::Role::unrecorded;
    };
    if (anomaly == model::TraceAnomaly::measurement_off &&
        std::ranges::none_of(analysis_.profile.rows, is_pause)) {
      return model::CoverageGap::none;
    }
    return model::get_coverage_gap(model::get_anomaly_name(anomaly));
  }

  bool is_minor(model::Ticks time) const {
    return time < analysis_.profile.total_working_time / 200;
  }

  /// Returns the source location of `path`. Parses no file if `time` is minor.
  std::optional<source_mapper::SourceLocation> locate_source(model::CallPathId path,
                                                             model::Ticks time) {
    std::optional<source_mapper::SourceLocation> source =
        analysis_.sources->find_source_location(path, !is_minor(time));
    if (source) files_.insert(source->file);
    return source;
  }

  reports::Report::Cause convert_for_report(const pattern_rules::Cause& cause) {
    return {trace_.get_region_names(cause.path), cause.ranks, trace_.to_seconds(cause.cost),
            locate_source(cause.path, cause.cost)};
  }

  reports::Report::Hint convert_for_report(const recommender::Hint& hint) {
    reports::Report::Hint converted{.id = hint.id,
                                    .text = hint.text,
                                    .is_upper_bound = hint.prediction.is_upper_bound,
                                    .blocker = hint.blocker,
                                    .remarks = hint.remarks,
                                    .replacements = hint.replacements};
    if (hint.prediction.is_known)
      converted.predicted_gain_s = trace_.to_seconds(hint.prediction.gain);
    if (!hint.patch.empty()) converted.patch = hint.patch;
    for (const recommender::Remark& remark : hint.remarks) files_.insert(remark.file);
    for (const recommender::Replacement& replacement : hint.replacements)
      files_.insert(replacement.file);
    return converted;
  }

  reports::Report::Finding convert_for_report(const pattern_rules::Finding& finding,
                                              const std::vector<recommender::Hint>& hints) {
    reports::Report::Finding converted{
        .rule = finding.rule,
        .title = finding.title,
        .explanation = finding.explanation,
        .kind = std::string{pattern_rules::get_loss_kind_name(finding.kind)},
        .lost_s = trace_.to_seconds(finding.lost_time),
        .count = finding.count,
        .is_minor = is_minor(finding.lost_time)};
    converted.call_path = trace_.get_region_names(finding.path);
    converted.ranks = finding.ranks;
    converted.rule_chain = finding.rule_chain;
    converted.source = locate_source(finding.path, finding.lost_time);
    // Idle threads wait for no call.
    if (finding.partner_path != base::none<model::CallPathId> &&
        finding.kind != pattern_rules::LossKind{analysis::WaitKind::omp_idle}) {
      converted.partner = {trace_.get_region_names(finding.partner_path), finding.partner_ranks,
                           locate_source(finding.partner_path, finding.lost_time)};
    }
    if (const pattern_rules::WaitInstance& worst = finding.longest_wait;
        worst.location != base::none<model::LocationId>) {
      converted.longest_wait = {static_cast<u32>(worst.location), std::nullopt,
                                trace_.to_seconds(worst.begin - trace_.begin),
                                trace_.to_seconds(worst.end - trace_.begin)};
      if (worst.partner != base::none<model::LocationId>)
        converted.longest_wait->partner_location = static_cast<u32>(worst.partner);
    }
    for (const pattern_rules::Cause& cause : finding.causes)
      converted.causes.push_back(convert_for_report(cause));
    merge_equivalent_causes(converted.causes);
    for (const recommender::Hint& hint : hints) converted.hints.push_back(convert_for_report(hint));
    const auto counters =
        diagnosis_.counters.find(finding.causes.empty() ? finding.path : finding.causes[0].path);
    if (counters != diagnosis_.counters.end()) converted.counters = counters->second;
    return converted;
  }

  Analysis& analysis_;
  const model::Trace& trace_;
  const pattern_rules::Diagnosis& diagnosis_;
  reports::Report& report_;
  std::set<std::string> files_;
};

}  // namespace

void add_findings_to_report(Analysis& analysis, const pattern_rules::Diagnosis& diagnosis,
                            const std::optional<analysis::MainLoop>& loop) {
  FindingWriter writer{analysis, diagnosis};
  writer.add_structure(loop);
  writer.add_findings();
  writer.add_causes();
  writer.add_notes_and_sources();
  analysis.report.rules_checked = diagnosis.rules_checked;
}

}  // namespace kappa::pipeline
