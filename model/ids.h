// The named index types of the model. Passing one for another does not compile.
#pragma once

#include <cstdint>

#include "base/containers/typed_index.h"

namespace kappa::model {

/// Time in the trace's own clock ticks. It becomes seconds only in a report.
using Ticks = std::int64_t;

enum class LocationId : std::uint32_t {};
enum class RegionId : std::uint32_t {};
enum class CallPathId : std::uint32_t {};
enum class GroupId : std::uint32_t {};

/// A position in one location's timeline.
using Step = std::uint32_t;

}  // namespace kappa::model
