// Version 1 of the record format, which Kappa 0.1.0 wrote. It differs from the current version in
// the numbers of its Call and RecordKind values, a shorter ProcessState, and Node::module.
#pragma once

#include <span>

#include "recorder/format/state_format.h"

namespace kappa::recorder::v1 {

inline constexpr Word format_magic = 0x3130'4150'5041'4b00;
/// Its ProcessState is this prefix of the current one.
inline constexpr std::size_t process_state_size = 3856;
static_assert(offsetof(ProcessState, definition_words) + sizeof(Word) == process_state_size);

/// Returns its equivalent of `call_ids`.
std::string_view get_call_ids();
/// Returns the current RecordKind for each of its event kinds.
std::span<const RecordKind> get_event_kinds();

}  // namespace kappa::recorder::v1
