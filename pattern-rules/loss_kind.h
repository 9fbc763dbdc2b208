// The kinds of lost time. Each is the root of a tree of rules.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <variant>

#include "analysis/wait.h"

namespace kappa::pattern_rules {

/// Time that is not waiting. It counts as lost only where a rule refines its kind.
enum class CostKind : std::uint8_t {
  communication_time,
  polling_time,
  openmp_time,
  io_time,
  tracer_time,
  tiny_call_time,
  unexplained_time,
  sampled_imbalance,
};

/// The names in rule files and reports, indexed by `CostKind`.
inline constexpr std::array<std::string_view, 8> cost_kind_names{
    "communication-time", "polling-time",   "openmp-time",      "io-time",
    "tracer-time",        "tiny-call-time", "unexplained-time", "sampled-imbalance"};
static_assert(base::to_index(CostKind::sampled_imbalance) + 1 == cost_kind_names.size());

using LossKind = std::variant<analysis::WaitKind, CostKind>;

constexpr bool is_wait_kind(LossKind kind) {
  return std::holds_alternative<analysis::WaitKind>(kind);
}

/// Returns the name of `kind` in rule files and reports, such as "late-sender".
constexpr std::string_view get_loss_kind_name(LossKind kind) {
  return is_wait_kind(kind)
             ? analysis::wait_kind_names[base::to_index(std::get<analysis::WaitKind>(kind))]
             : cost_kind_names[base::to_index(std::get<CostKind>(kind))];
}

/// Returns the kind whose name is `kind_name`, if there is one.
constexpr std::optional<LossKind> parse_loss_kind(std::string_view kind_name) {
  if (const auto* entry = std::ranges::find(analysis::wait_kind_names, kind_name);
      entry != analysis::wait_kind_names.end()) {
    return static_cast<analysis::WaitKind>(entry - analysis::wait_kind_names.begin());
  }
  if (const auto* entry = std::ranges::find(cost_kind_names, kind_name);
      entry != cost_kind_names.end()) {
    return static_cast<CostKind>(entry - cost_kind_names.begin());
  }
  return std::nullopt;
}

}  // namespace kappa::pattern_rules
