// Test fixture: a trace that is analysed up to its diagnosis.
#pragma once

#include <doctest/doctest.h>

#include <optional>

#include "base/temporary_directory.h"
#include "pattern-rules/diagnosis.h"
#include "tests/support/trace_builder.h"

namespace kappa::pattern_rules {

inline const std::filesystem::path built_in_rules = KAPPA_BINARY_DIR "/share/kappa/rulesets";
std::filesystem::path get_reference_trace_path(const std::string& name);
std::string read_file_text(const std::filesystem::path& file);

/// A temporary rule file that exists for the lifetime of this object.
struct RuleFile {
  explicit RuleFile(const std::string& text);
  base::TemporaryDirectory directory;
  std::filesystem::path path;
};

/// The constructor checks that every wait is in exactly one finding, and that each finding's causes
/// add up to its lost time.
struct DiagnosedTrace {
  struct Options {
    std::string rules;  // the text of a user's file
    std::function<void(model::Trace&)> edit_trace;
    std::function<void(const model::Trace&, analysis::Focus&)> edit_focus;
  };
  explicit DiagnosedTrace(const std::filesystem::path& anchor) : DiagnosedTrace{anchor, {}} {}
  DiagnosedTrace(const std::filesystem::path& anchor, const Options& options);

  const Finding& get_top_finding() const;
  /// Returns the largest finding of `rule`. Fails the test if there is none.
  const Finding& get_finding(const std::string& rule) const;
  /// Returns the lost time of all findings of `rule`, in milliseconds.
  double get_lost_ms(const std::string& rule) const;
  const Advice& get_advice(const std::string& rule, const std::string& id) const;
  /// Returns the gain of `scenario` in milliseconds. Fails the test if it is unknown.
  double predict_gain_ms(const analysis::Scenario& scenario) const;
  /// Returns the first call path whose innermost region is named `region`.
  model::CallPathId find_path(const std::string& region) const;
  /// Returns the recognised phases, such as "wavefront 2x3, bulk-synchronous".
  std::string format_structures() const;

  model::Trace trace;
  analysis::Waits waits;
  std::optional<analysis::Focus> focus;
  analysis::Profile profile;
  Diagnosis diagnosis;
};

/// Returns a matcher for `value` with a tolerance of 2%.
inline doctest::Approx make_approx(double value) { return doctest::Approx{value}.epsilon(0.02); }

/// Calls `add_step` `count` times for each rank.
void repeat_steps(TraceBuilder& builder, int count,
                  const std::function<void(ThreadBuilder&, int rank, int step)>& add_step);

}  // namespace kappa::pattern_rules
