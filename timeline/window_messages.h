#pragma once

#include "timeline/timeline_window.h"

namespace kappa::timeline {

/// Adds to `window` the messages that have an end on the requested locations, or sets
/// `messages_omitted` if there are too many. Collective.
void add_window_messages(const model::Trace& trace, const WindowRequest& request, Window& window);

}  // namespace kappa::timeline
