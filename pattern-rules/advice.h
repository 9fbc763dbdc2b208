#pragma once

#include "pattern-rules/facts/run_metrics.h"
#include "pattern-rules/language/rule_base.h"

namespace kappa::pattern_rules {

/// Returns the hints of the last rule of `chain`, and those that it inherits, whose conditions hold
/// for `description`. Fills in their edits and the placeholders that the trace supplies. `filter`
/// is the text for {filter}.
std::vector<Advice> make_advice(const model::CallTree& tree, const RuleBase::RuleChain& chain,
                                const Finding& finding, const LossDescription& description,
                                const std::string& filter);

}  // namespace kappa::pattern_rules
