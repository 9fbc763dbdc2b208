#pragma once

namespace kappa::recorder {

/// Adds this process to the registry of its host's kappa-monitor, and starts the monitor if the
/// host has none. The program sees no child process, signal or descriptor from it.
void register_with_monitor();

}  // namespace kappa::recorder
