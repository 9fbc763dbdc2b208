// Finds the calls or directives in the source that a call path may correspond to.
#pragma once

#include "source-mapper/call-matching/call_site_matcher.h"

namespace kappa::source_mapper {

/// If `may_parse` is false, a method uses only the files that are already parsed. Results are
/// cached. Not thread-safe.
class ConstructFinder {
 public:
  /// If `original` is given, its results are transferred to `code`, another parse of the same
  /// files.
  ConstructFinder(const model::Trace& trace, CodeBase& code, ConstructFinder* original = nullptr)
      : trace_{trace}, code_{code}, original_{original} {}

  struct Match {
    std::vector<Construct> constructs;
    bool is_recorded = false;  // the trace contains the line number
  };
  /// Returns the candidates for the call or directive that `path` ends in.
  Match find_constructs(model::CallPathId path, bool may_parse = true);
  /// Returns the function body or directive that runs inside `path`, or null.
  const Statement* find_scope(model::CallPathId path, bool may_parse = true);
  /// Returns the function that the region of `path` is or lies in, or null.
  const Function* find_function(model::CallPathId path, bool may_parse);

  /// See SourceMap::split_call_sites.
  void split_call_sites(model::Trace& trace, std::span<const model::CallPathId> paths);
  /// Returns the arguments of the function of `path` that are equal at all its candidate call
  /// sites.
  KnownValues::Arguments find_constant_arguments(model::CallPathId path);
  /// The result is rebuilt after further files have been parsed.
  KnownValues& get_known_values();

  const std::vector<model::CallPathId>& get_children(model::CallPathId path);
  /// Returns the files whose line numbers contradict the trace.
  const std::set<std::string>& get_stale_files() const { return stale_files_; }

 private:
  Match search_constructs(model::CallPathId path, bool may_parse);
  std::vector<Construct> find_constructs_at_line(const std::string& recorded_file, int line,
                                                 const std::string& label, bool may_parse);
  std::vector<Construct> find_candidates(model::CallPathId path, bool may_parse);
  const Function* find_function_in_file(const std::string& file, model::CallPathId path,
                                        bool may_parse);
  CallOrderRequest make_order_request(model::CallPathId caller, const Statement& scope,
                                      bool may_parse);
  bool needs_matching(model::CallPathId path);

  const model::Trace& trace_;
  CodeBase& code_;
  ConstructFinder* original_;
  std::vector<std::vector<model::CallPathId>> children_;
  std::set<std::string> traced_functions_;
  std::set<std::string> functions_with_directives_;  // in the trace, with no line
  std::map<model::CallPathId, Match> matches_;
  std::map<model::CallPathId, CallOrder> orders_;  // by the calling path
  std::map<model::RegionId, const Function*> functions_;
  std::map<model::CallPathId, std::uint32_t> observed_variants_;
  std::map<std::pair<model::CallPathId, std::size_t>, Match>
      unparsed_matches_;                                  // by generation too
  std::map<model::CallPathId, int> minor_search_counts_;  // by the calling path
  std::set<std::string> stale_files_;
  std::optional<KnownValues> values_;
  std::size_t values_generation_ = 0;
};

}  // namespace kappa::source_mapper
