// Splits a call path that represents several call sites in the source.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "model/trace.h"

namespace kappa::analysis {

struct ObservedMessage {
  model::GroupId group;              // the communicator
  std::optional<std::int64_t> peer;  // the partner or root, as a rank in `group`
  std::optional<std::int64_t> tag;
  std::uint64_t bytes;  // as transferred; a receive's buffer may be larger
};

/// One direct call from a selected caller.
struct ObservedCall {
  model::CallPathId path;                     // the callee's
  bool opens_invocation;                      // the first since the caller was entered
  std::optional<ObservedMessage> send;        // the first that it posts or completes
  std::optional<ObservedMessage> receive;     // likewise
  std::optional<ObservedMessage> collective;  // `bytes` is what this rank sends
};

/// Receives one location's calls in order, and returns each one's `CallPath::variant`, or 0 to keep
/// its path. It runs once for every call, so it should not allocate.
using CallClassifier = std::function<std::uint32_t(const ObservedCall&)>;

/// Classifies every direct call from one of `callers`, and moves each call that has no callees to a
/// sibling path with the returned variant. `make_classifier` is called once for each CPU location,
/// from several threads. A variant must have the same meaning on every location and process.
/// Collective over the analysis processes.
void split_call_paths(model::Trace& trace, std::span<const model::CallPathId> callers,
                      const std::function<CallClassifier(const model::Location&)>& make_classifier);

}  // namespace kappa::analysis
