// The binary format of a thread's events. An event is a header word (kind, ref and value), followed
// by a payload whose length depends on the kind. An event without a timestamp has that of the
// previous event.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kappa::recorder {

using Word = std::uint64_t;

/// The enumerators are grouped by payload length. Each comment gives the meaning of the header's
/// ref and value and then, after a semicolon, of each payload word.
enum class RecordKind : std::uint8_t {
  // No payload. Up to `sample`, value is the ticks since the previous timestamp.
  tick,
  enter,   // ref: node
  leave,   //
  sample,  // ref: node
  pause,
  resume,
  post_receive,      // value: request
  send_complete,     // value: request
  cancelled,         // value: request
  collective_begin,  // ref: communicator
  collective_start,  // ref: communicator, value: request
  rma_begin,         // ref: communicator
  rma_end,           // ref: window, value: OTF2 collective operation
  rma_open_epoch,    // ref: window, value: group
  rma_close_epoch,   // ref: window, value: group
  rma_unlock,        // ref: window, value: target
  fork,              // ref: node, value: threads requested
  join,              //
  team_begin,        // ref: team, value: thread number
  team_end,          //
  task_create,       // value: generation
  task_begin,        // ref: creator's thread number, value: generation
  task_end,          // value: whether it is complete
  thread_create,     // value: sequence number; also in the next three
  thread_begin,
  thread_end,
  thread_wait,
  collective_io,  // ref: communicator
  file_open,      // ref: file, value: 1 to read plus 2 to write
  file_close,     // ref: file

  // One payload word.
  clock,             // absolute timestamp in ticks
  stall,             // ticks spent flushing the buffer
  blocked,           // ticks since the last event spent blocked in an unwrapped call
  rma_request_lock,  // ref: window, value: target; whether exclusive
  rma_put,           // ref: window, value: target; bytes
  rma_get,           // the same
  rma_atomic,        // the same
  acquire,           // ref: lock, value: order; whether OpenMP's
  release,           // the same
  depend,            // ref: node of a post, value: a `Parameter`; its value, such as an address
  io_begin,          // ref: file, value: io_ flags; bytes
  io_end,            // ref: file; bytes

  // Two payload words, but three for `collective` and `max_counters` for `counters`.
  polls,                // ref: node, value: tick delta; duration; `PollCounts`
  send,                 // ref: communicator, value: peer; tag and request; bytes
  receive,              // the same
  skipped_sends,        // ref: communicator, value: peer; tag; count
  skipped_receives,     // the same
  skipped_collectives,  // ref: communicator; 0; count

  collective,  // ref: communicator, value: root; operation and request; sent; received
  counters,    // each counter's total

  // With no further word.
  rma_request,   // ref: window, value: the request of the transfer that was logged last
  rma_complete,  // ref: window, value: request
};

inline constexpr std::size_t max_counters = 4;
inline constexpr std::uint32_t io_read = 0, io_write = 1, io_flush = 2, io_collective = 4;

constexpr std::size_t get_payload_word_count(RecordKind kind) {
  if (kind < RecordKind::clock || kind > RecordKind::counters) return 0;
  if (kind < RecordKind::polls) return 1;
  if (kind < RecordKind::collective) return 2;
  return kind == RecordKind::collective ? 3 : max_counters;
}

constexpr Word pack_halves(std::uint32_t low, std::uint32_t high) { return low | Word{high} << 32; }
constexpr std::uint32_t get_low_half(Word word) { return static_cast<std::uint32_t>(word); }
constexpr std::uint32_t get_high_half(Word word) { return static_cast<std::uint32_t>(word >> 32); }

/// Returns the first word of an event. `ref` must fit in 24 bits.
constexpr Word make_header_word(RecordKind kind, std::uint32_t ref, std::uint32_t value) {
  return pack_halves(static_cast<std::uint32_t>(kind) | ref << 8, value);
}

/// The last word of a `polls` event.
struct PollCounts {
  std::uint32_t calls;
  std::uint32_t gap_ticks;  // total time between those calls

  /// Returns whether the mean gap between the polls exceeds `max_empty_gap` ticks.
  bool has_computation(Word max_empty_gap) const {
    return gap_ticks > (calls - Word{1}) * max_empty_gap;
  }
};
/// Returns the largest mean gap between polls that the recorder's own overhead can explain.
constexpr Word get_max_empty_gap_ns(bool reads_counters) { return reads_counters ? 2500 : 400; }

/// A non-owning view of one event. `operator[]` indexes its payload.
struct Event {
  const Word* words;

  RecordKind get_kind() const { return static_cast<RecordKind>(words[0] & 0xff); }
  std::uint32_t get_ref() const { return get_low_half(words[0]) >> 8; }
  std::uint32_t get_value() const { return get_high_half(words[0]); }
  Word operator[](std::size_t index) const { return words[index + 1]; }
  std::size_t size() const { return 1 + get_payload_word_count(get_kind()); }
};

/// The number of messages or collectives that an event represents, and their envelope.
struct TrafficCount {
  RecordKind kind = RecordKind::tick;  // a `skipped_` kind, or `tick` if `count` is 0
  std::uint32_t communicator = 0;
  std::uint32_t peer = 0;
  std::uint32_t tag = 0;
  Word count = 0;
};

/// Returns a count of 0 if `event` neither is a message nor begins a collective.
inline TrafficCount get_traffic_count(Event event) {
  const auto make_count = [event](RecordKind kind, Word count) {
    return TrafficCount{kind, event.get_ref(), event.get_value(), get_low_half(event[0]), count};
  };
  switch (event.get_kind()) {
    case RecordKind::send:
      return make_count(RecordKind::skipped_sends, 1);
    case RecordKind::receive:
      return make_count(RecordKind::skipped_receives, 1);
    case RecordKind::skipped_sends:
    case RecordKind::skipped_receives:
    case RecordKind::skipped_collectives:
      return make_count(event.get_kind(), event[1]);
    case RecordKind::collective_begin:
    case RecordKind::collective_start:
    case RecordKind::rma_begin:
    case RecordKind::collective_io:
      return {RecordKind::skipped_collectives, event.get_ref(), 0, 0, 1};
    default:
      return {};
  }
}

}  // namespace kappa::recorder
