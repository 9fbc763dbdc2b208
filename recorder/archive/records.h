// Reads the files of a recorded process, or a snapshot of it.
#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "recorder/format/state_format.h"

namespace kappa::recorder {

inline constexpr const char* records_directory_name = "kappa-records";

struct ThreadImage {
  ThreadState state;
  std::vector<Node> nodes;
};

struct ProcessImage {
  std::filesystem::path path_stem;  // its file names without the extension
  ProcessState state;
  std::vector<Word> definitions;
  std::vector<ThreadImage> threads;

  /// Returns the definition `ref` without its first word, or an empty view if `ref` is invalid.
  std::string_view get_bytes(std::uint32_t ref) const;
  /// Returns the struct at the start of the definition `ref`, zero-filled if that is shorter.
  template <class Header>
  Header get_header(std::uint32_t ref) const {
    Header value{};
    get_bytes(ref).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  /// Returns the text that follows the `Header` of the definition `ref`.
  template <class Header>
  std::string get_trailing_text(std::uint32_t ref) const {
    const std::string_view payload = get_bytes(ref);
    return std::string{payload.substr(std::min(payload.size(), sizeof(Header)))};
  }
  std::span<const std::uint32_t> get_numbers(std::uint32_t ref) const;
  std::vector<std::uint32_t> find_refs(DefinitionKind kind) const;

  /// Returns the world ranks that the peer ranks of `communicator` refer to.
  std::span<const std::uint32_t> get_peers(std::uint32_t communicator) const;
  /// Returns the world ranks of the local and the remote group of `communicator`.
  std::vector<std::uint32_t> get_members(std::uint32_t communicator) const;
  double to_seconds(double ticks) const;
};

/// These return nothing if `file` is missing, truncated or corrupt.
std::optional<ProcessState> read_process_state(const std::filesystem::path& file);
std::optional<ProcessImage> read_process(const std::filesystem::path& file);
std::optional<ProcessImage> read_snapshot(const std::filesystem::path& file);

/// Returns the sorted paths in `directory` that end in `extension`. Empty if it cannot be read.
std::vector<std::filesystem::path> list_files(const std::filesystem::path& directory,
                                              std::string_view extension);

template <class Value>
std::optional<Value> read_value(const std::filesystem::path& file) {
  Value value{};
  std::ifstream in{file, std::ios::binary};
  if (!in.read(reinterpret_cast<char*>(&value), sizeof value)) return std::nullopt;
  return value;
}

/// Reads the events of one thread in order, in blocks of `buffer_words`.
class EventReader {
 public:
  EventReader(const ProcessImage& process, std::size_t thread);

  /// Returns the next event, or nothing at the end. It is valid until the next call.
  std::optional<Event> read_event() {
    if (end_ - next_ <= static_cast<std::ptrdiff_t>(max_counters)) refill_buffer();
    if (!v1_kinds_.empty() && next_ != end_) [[unlikely]] {
      translate_kind();
    }
    if (next_ == end_ || next_ + Event{next_}.size() > end_) return std::nullopt;
    const Event event{next_};
    next_ += event.size();
    if (event.get_kind() <= RecordKind::sample || event.get_kind() == RecordKind::polls)
      ticks_ = base_ticks_ + event.get_value();
    if (event.get_kind() == RecordKind::clock) ticks_ = event[0];
    if (event.get_kind() <= RecordKind::sample || event.get_kind() == RecordKind::clock)
      base_ticks_ = ticks_;
    if (event.get_kind() == RecordKind::polls) base_ticks_ = ticks_ + event[0];
    return event;
  }
  /// Returns the timestamp of the event last read.
  Word get_ticks() const { return ticks_; }

 private:
  void refill_buffer();
  /// Rewrites the version 1 kind of the event at `next_`. An invalid kind ends the stream.
  void translate_kind();

  struct Source {
    std::ifstream file;
    Word words;
  };
  std::array<Source, 2> sources_;  // the events file, then the unflushed buffer
  std::vector<Word> block_;
  Word* next_;
  Word* end_;
  std::span<const RecordKind> v1_kinds_;  // empty for the current version
  Word ticks_ = 0;
  Word base_ticks_ = 0;
};

}  // namespace kappa::recorder
