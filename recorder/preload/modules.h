// The executable and the libraries that the process has loaded. A module id is the value of
// Node::module. A library that takes the addresses of an unloaded one gets an id of its own.
#pragma once

#include "recorder/preload/system.h"

namespace kappa::recorder {

/// Incremented whenever dlclose() has unloaded a module.
extern KAPPA_EXPORT std::atomic<std::uint32_t> module_unload_count;

/// Returns the id of the module that contains a Node's `address`, or 0, and defines the module if
/// it is new. Async-signal-safe. The calling thread must be marked busy.
std::uint32_t find_module(Word address);
bool is_module_loaded(std::uint32_t module_id);

/// Adds a definition for each loaded module that has none. The calling thread must be marked busy.
KAPPA_EXPORT void define_loaded_modules();

}  // namespace kappa::recorder
