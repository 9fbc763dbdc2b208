// A call or an OpenMP directive in the source that a call path may correspond to.
#pragma once

#include "model/region.h"
#include "source-mapper/ir/program.h"

namespace kappa::source_mapper {

struct Construct {
  const Statement* statement = nullptr;
  const Call* call = nullptr;  // null for a directive
  /// The calls through untraced functions that lead to it, outermost first.
  std::vector<const Call*> call_chain;

  int get_line() const { return call != nullptr ? call->line : statement->line; }
  const Function& get_function() const { return *statement->function; }
  /// Whether both are at the same source position, as the instantiations of a template are.
  bool has_same_text(const Construct& other) const {
    return get_function().file == other.get_function().file && get_line() == other.get_line() &&
           (call == nullptr || other.call == nullptr || call->column == other.call->column);
  }
};

/// The label of the barrier at a directive's end, or of a `barrier` directive.
inline constexpr const char* barrier_label = "omp barrier";

/// Returns the label by which `region` is matched to constructs: a function's unqualified name, or
/// a directive such as "omp for".
std::string get_construct_label(const model::Region& region);
/// Whether `directive` can produce a region with `label`.
bool has_label(const Directive& directive, const std::string& label);

}  // namespace kappa::source_mapper
