// Abseil's hash map and set. Debian 12's release uses <cstdint> without including it.
#pragma once

#include <cstdint>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
