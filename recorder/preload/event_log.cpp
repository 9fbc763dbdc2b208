#include "recorder/preload/event_log.h"

#include <fcntl.h>

#include <algorithm>

#include "recorder/preload/process.h"

namespace kappa::recorder {
namespace {

// The space after `end_` holds the longest event, a final pause and the discarded events.
constexpr std::size_t margin_words = 128;

constexpr int traffic_table_bits = 16;  // more slots than a buffer has events
constexpr std::size_t traffic_slot_count = std::size_t{1} << traffic_table_bits;

}  // namespace

// Buffered events count towards --max-size too, so a small limit shrinks the buffer.
std::size_t EventLog::get_usable_words() const {
  const std::size_t max_words = allocated_words_ - margin_words;
  if (process.settings.max_bytes == 0) return max_words;
  const Word share =
      process.settings.max_bytes / sizeof(Word) / 16 / std::max(16U, process.state->world_size);
  return std::clamp<std::size_t>(share, 256, max_words);
}

void EventLog::open_buffer(std::byte* state_file, const char* state_path,
                           std::uint32_t thread_index) {
  state_ = reinterpret_cast<ThreadState*>(state_file);
  next_ = buffer_ = reinterpret_cast<Word*>(state_file + buffer_offset);
  end_ = buffer_ + get_usable_words();
  state_path_ = state_path;
  path_.assign({process.path_stem, ".", DecimalString{thread_index}, ".events"});
}

bool EventLog::grow_buffer() {
  if (allocated_words_ == buffer_words || process.state == nullptr ||
      get_usable_words() < allocated_words_ - margin_words ||
      !GrowingFile::allocate_blocks(
          state_path_, {buffer_offset + allocated_words_ * sizeof(Word), nodes_offset})) {
    return false;
  }
  allocated_words_ = buffer_words;
  end_ = buffer_ + get_usable_words();
  return next_ < end_;
}

void EventLog::set_paused(bool paused, Word time) {
  if (discard_begin_ != nullptr) return;
  if (paused_) compact_paused_events();
  if (next_ >= end_) flush_buffer();
  if (discard_begin_ != nullptr) return;
  set_clock(time);
  append_event(paused ? RecordKind::pause : RecordKind::resume, 0, 0);
  state_->has_paused = true;
  paused_ = paused;
  pause_begin_ = next_;
}

void EventLog::free_buffer_space() {
  const ErrnoGuard errno_guard;
  polls_end_offset_ = ~Word{0};
  if (discard_begin_ != nullptr) {
    truncate_buffer(discard_begin_);
    return;
  }
  if (grow_buffer()) return;
  if (paused_) compact_paused_events();
  if (next_ > buffer_ + (end_ - buffer_) / 2) flush_buffer();
}

void EventLog::truncate_buffer(Word* next) {
  next_ = next;
  state_->written_word_count = state_->flushed_word_count + (next - buffer_);
  polls_end_offset_ = ~Word{0};
  emit_compiler_barrier();
}

void EventLog::flush_buffer() {
  const ErrnoGuard errno_guard;
  const Word start_ticks = read_ticks();
  const std::size_t bytes = (next_ - buffer_) * sizeof(Word);
  if (process.reserve_disk_space(bytes)) {
    const bool is_stored = run_file_operation([&] {
      const File file{path_.c_str(), O_WRONLY | O_CREAT};
      return file && file.write_at(buffer_, bytes, state_->flushed_word_count * sizeof(Word));
    });
    if (is_stored) {
      state_->flushed_word_count = state_->written_word_count;
      emit_compiler_barrier();
      pause_begin_ = next_ = buffer_;
      end_ = buffer_ + get_usable_words();
      const Word end_ticks = read_ticks();
      if (end_ticks - start_ticks > process.to_ticks(5'000'000)) {
        append_event(RecordKind::stall, 0, 0, end_ticks - start_ticks);
      }
      return;
    }
    process.stop_on_error(errno);
  }
  if (!paused_) append_event(RecordKind::pause, 0, 0);
  state_->has_paused = paused_ = true;
  discard_begin_ = next_;
  end_ = buffer_ + allocated_words_ - 16;
}

// Replaces the events since `pause_begin_` by a count for each envelope, which is enough to match
// the messages after the pause.
void EventLog::compact_paused_events() {
  if (traffic_table_ == nullptr) {
    const ErrnoGuard errno_guard;
    traffic_table_ = static_cast<TrafficCount*>(
        reserve_memory(traffic_slot_count * (sizeof(TrafficCount) + sizeof(int))));
    if (traffic_table_ == nullptr) return;
  }
  auto* const used_slots = reinterpret_cast<std::uint32_t*>(traffic_table_ + traffic_slot_count);
  std::size_t used_count = 0;
  for (Event event{pause_begin_}; event.words < next_; event.words += event.size()) {
    const TrafficCount traffic = get_traffic_count(event);
    if (traffic.count == 0) continue;
    const Word key = make_header_word(traffic.kind, traffic.communicator, traffic.peer);
    for (Word slot = hash_word(hash_word(key) + traffic.tag) >> (64 - traffic_table_bits);;
         slot = (slot + 1) % traffic_slot_count) {
      TrafficCount& entry = traffic_table_[slot];
      if (entry.count == 0) {
        entry = traffic;
        used_slots[used_count++] = static_cast<std::uint32_t>(slot);
        break;
      }
      if (make_header_word(entry.kind, entry.communicator, entry.peer) == key &&
          entry.tag == traffic.tag) {
        entry.count += traffic.count;
        break;
      }
    }
  }
  const bool is_smaller = pause_begin_ + 3 * used_count <= next_;
  if (is_smaller) truncate_buffer(pause_begin_);
  for (std::size_t index = 0; index < used_count; ++index) {
    TrafficCount& entry = traffic_table_[used_slots[index]];
    if (is_smaller)
      append_event(entry.kind, entry.communicator, entry.peer, entry.tag, entry.count);
    entry.count = 0;
  }
}

}  // namespace kappa::recorder
