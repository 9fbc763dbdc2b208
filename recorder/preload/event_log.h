// A thread's events: a buffer in its mapped file, which is flushed to the events file when full.
#pragma once

#include <bit>

#include "recorder/preload/system.h"

namespace kappa::recorder {

/// Prevents the compiler from reordering memory accesses. x86-64 does not reorder stores.
inline void emit_compiler_barrier() { std::atomic_signal_fence(std::memory_order_seq_cst); }

/// Not thread-safe. Each Thread owns one.
class KAPPA_EXPORT EventLog {
 public:
  /// The buffer's disk blocks beyond this are allocated when it first fills.
  static constexpr std::size_t initial_buffer_words = 2048;

  /// `state_file` is the mapping of the file `state_path`, which must outlive the log.
  void open_buffer(std::byte* state_file, const char* state_path, std::uint32_t thread_index);

  /// Appends an event without a timestamp. `words` is its payload.
  template <class... Words>
  void write_event(RecordKind kind, std::uint32_t ref = 0, std::uint32_t value = 0,
                   Words... words) {
    if (next_ >= end_) [[unlikely]] {
      free_buffer_space();
    }
    append_event(kind, ref, value, words...);
  }

  /// Appends an event at `time`, in ticks. `kind` must store a tick delta as its value.
  template <class... Words>
  void write_event_at(Word time, RecordKind kind, std::uint32_t ref = 0, Words... words) {
    if (next_ >= end_) [[unlikely]] {
      free_buffer_space();
    }
    if (time - time_ > UINT32_MAX) [[unlikely]] {
      set_clock(time);
    }
    append_event(kind, ref, static_cast<std::uint32_t>(time - time_), words...);
    time_ = time;
  }

  /// Writes a failed poll at `node` from `begin` to `end`, or merges it into the previous `polls`
  /// event if that ended less than `max_gap` ticks earlier.
  void write_poll(std::uint32_t node, Word begin, Word end, Word max_gap) {
    // Neither half of the `PollCounts` may overflow.
    if (can_extend_polls(begin, max_gap) && (next_[-1] & pack_halves(1U << 31, 1U << 31)) == 0) {
      extend_polls(begin, end);
      ++next_[-1];
    } else {
      write_event_at(begin, RecordKind::polls, node, end - begin, Word{1});
      polls_end_offset_ = state_->written_word_count;
    }
    time_ = end;
  }
  /// Extends the last `polls` event by a poll or yield from `begin` to `end`. Requires
  /// `can_extend_polls`.
  void extend_polls(Word begin, Word end) {
    next_[-2] += end - time_;
    next_[-1] += (begin - time_) << 32;
    time_ = end;
  }
  /// Returns `PollCounts::has_computation` for the last event. Requires `can_extend_polls`.
  bool has_computation_between_polls(Word max_empty_gap) const {
    return std::bit_cast<PollCounts>(next_[-1]).has_computation(max_empty_gap);
  }
  /// Returns whether the last event is a `polls` event that ended less than `max_gap` before
  /// `time`.
  bool can_extend_polls(Word time, Word max_gap) const {
    return polls_end_offset_ == state_->written_word_count && time - time_ < max_gap;
  }

  /// While the log is paused, its events are compacted into counts of messages and collectives.
  bool is_paused() const { return paused_; }
  void set_paused(bool paused, Word time);

 private:
  template <class... Words>
  void append_event(RecordKind kind, std::uint32_t ref, std::uint32_t value, Words... words) {
    Word* next = next_;
    *next++ = make_header_word(kind, ref, value);
    ((*next++ = static_cast<Word>(words)), ...);
    next_ = next;
    emit_compiler_barrier();
    state_->written_word_count += 1 + sizeof...(words);
  }
  void set_clock(Word time) {
    append_event(RecordKind::clock, 0, 0, time);
    time_ = time;
  }
  std::size_t get_usable_words() const;
  bool grow_buffer();
  void free_buffer_space();
  void compact_paused_events();
  void flush_buffer();
  void truncate_buffer(Word* next);

  Word* next_ = nullptr;
  Word* end_ = nullptr;
  ThreadState* state_ = nullptr;
  Word time_ = 0;
  Word polls_end_offset_ = ~Word{0};
  Word* buffer_ = nullptr;
  Word* pause_begin_ = nullptr;
  Word* discard_begin_ = nullptr;  // set once flushing has stopped; later events are discarded
  TrafficCount* traffic_table_ = nullptr;
  std::size_t allocated_words_ = initial_buffer_words;
  const char* state_path_ = nullptr;
  bool paused_ = false;
  FixedString path_;
};

}  // namespace kappa::recorder
