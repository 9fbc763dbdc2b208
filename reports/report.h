// The result of an analysis as a plain value, independent of the trace. Times are in seconds.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/notes.h"
#include "recommender/hint.h"
#include "source-mapper/source_location.h"

namespace kappa::reports {

/// Region names, outermost first.
using CallPathNames = std::vector<std::string>;

struct Report {
  struct TraceSummary {
    std::string path;
    std::string creator;
    std::uint32_t rank_count = 0;
    std::uint32_t location_count = 0;
    std::uint32_t cpu_location_count = 0;
    std::uint64_t event_count = 0;
    double duration_s = 0;  // of the focus, where there is one
    double working_s = 0;   // duration_s without start-up and shut-down
    std::string focus;      // a description; empty for the whole run
  };
  struct Note {
    std::string kind;
    std::uint64_t count = 0;
    std::string message;
    model::CoverageGap gap = model::CoverageGap::none;
  };
  struct PathTime {
    CallPathNames call_path;
    double seconds = 0;
  };
  struct WaitTotal {
    double lost_s = 0;
    std::vector<double> by_rank;
    std::vector<PathTime> by_call_path;  // the largest first
  };
  struct Factors {
    double parallel = 1;
    double load_balance = 1;
    double communication = 1;
  };
  struct Efficiency : Factors {
    double serialisation = 1;
    double transfer = 1;
    double useful_s = 0;         // summed over locations
    std::optional<Factors> mpi;  // for hybrid runs
    std::optional<Factors> openmp;
  };
  struct CriticalPath {
    struct Entry {
      CallPathNames call_path;
      double time_s = 0;
      double imbalance_s = 0;  // time_s minus the mean over locations
    };
    double length_s = 0;
    std::vector<Entry> by_call_path;  // the largest first
    std::vector<double> by_rank;
  };
  struct Cause {
    CallPathNames call_path;
    std::vector<std::uint32_t> ranks;
    double cost_s = 0;
    std::optional<source_mapper::SourceLocation> source;
    std::uint32_t site_count = 1;  // in Report::causes: call sites that wait because of it
  };
  struct Hint {
    std::string id;
    std::string text;
    std::optional<double> predicted_gain_s;
    bool is_upper_bound = false;
    std::optional<std::string> patch;
    std::string blocker;
    std::vector<recommender::Remark> remarks;
    std::vector<recommender::Replacement> replacements;
  };
  struct Partner {
    CallPathNames call_path;
    std::vector<std::uint32_t> ranks;
    std::optional<source_mapper::SourceLocation> source;
  };
  /// The longest single wait. Times count from the trace's first event.
  struct Instance {
    std::uint32_t location = 0;
    std::optional<std::uint32_t> partner_location;
    double begin_s = 0;
    double end_s = 0;
  };
  struct Finding {
    std::string rule;
    std::string title;
    std::string explanation;
    std::string kind;
    double lost_s = 0;
    std::uint64_t count = 0;
    bool is_minor = false;  // below min_significant_share of working time
    CallPathNames call_path;
    std::vector<std::uint32_t> ranks;
    std::optional<source_mapper::SourceLocation> source;
    std::optional<Partner> partner;
    std::optional<Instance> longest_wait;
    std::vector<Cause> causes;
    std::vector<Hint> hints;
    std::map<std::string, double> counters;        // summed in the largest cause
    std::optional<std::string> acceptance_reason;  // set if it is exempt from the budgets
    std::vector<std::string> rule_chain;           // the rules that `rule` refines, directly or not
  };
  struct ProfileEntry {
    CallPathNames call_path;
    std::uint64_t visit_count = 0;
    double exclusive_s = 0;  // summed over locations
    double inclusive_s = 0;
    double max_exclusive_s = 0;  // on one location
    double lost_s = 0;
    std::map<std::string, double> counters;
  };
  struct Structure {
    std::string kind;  // master-worker, pipeline, wavefront, halo-exchange or bulk-synchronous
    std::string description;
    std::vector<std::uint32_t> grid;
    CallPathNames call_path;  // of the phase
  };
  struct MainLoop {
    std::uint64_t iteration_count = 0;
    CallPathNames call_path;  // of the function that contains the loop
    std::optional<source_mapper::SourceLocation> source;
  };
  /// The ranks of one node, or of one program.
  struct RankGroup {
    std::string name;
    std::vector<std::uint32_t> ranks;
    double lost_s = 0;
    double caused_s = 0;
    std::map<std::string, double> waits;
    Factors efficiency;
  };
  /// The result of one --what-if option.
  struct WhatIf {
    std::string question;
    std::optional<double> predicted_gain_s;
  };
  /// A limit on lost time, in percent of working time.
  struct Budget {
    std::string rule;  // or a wait kind; empty for all findings
    double limit_percent = 0;
    double lost_percent = 0;
    std::string unjudged_reason;  // whole sentences; empty if the trace allows a verdict

    bool is_judged() const { return unjudged_reason.empty(); }
    bool is_exceeded() const { return is_judged() && lost_percent > limit_percent; }
  };

  TraceSummary trace;
  std::vector<Note> notes;
  std::map<std::string, WaitTotal> waits;
  Efficiency efficiency;
  CriticalPath critical_path;
  std::vector<Finding> findings;      // the largest first
  std::vector<Cause> causes;          // of all waits, the largest first
  std::vector<ProfileEntry> profile;  // the largest exclusive time first
  std::vector<Structure> structures;
  std::optional<MainLoop> main_loop;
  std::vector<RankGroup> nodes;
  std::vector<RankGroup> programs;  // empty unless the ranks run different programs
  std::vector<WhatIf> what_if;
  std::vector<std::string> rules_checked;
  /// The text of each source file that the report refers to, if the file was found.
  std::map<std::string, std::string> sources;
  std::vector<Budget> budgets;
};

}  // namespace kappa::reports
