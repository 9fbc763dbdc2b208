// Keeps the recorder in LD_PRELOAD when a launcher or script sets that variable for its own
// library.
#pragma once

#include <string_view>

namespace kappa::recorder {

/// Returns the recorder's entry in the LD_PRELOAD that this process started with, or "".
std::string_view get_preload_entry();

/// Whether the LD_PRELOAD value `list` names libraries, but not the recorder. An empty value is the
/// way to run a command unrecorded.
bool displaces_recorder(std::string_view list);

}  // namespace kappa::recorder
