// The files that the recorded program shares with the kappa command.
//
// In DIR/kappa-records:
//   NAME.process    ProcessState, then definitions; mapped, so it survives a kill
//   NAME.N.thread   ThreadState, a buffer, then Nodes; mapped
//   NAME.N.events   the buffers that have filled
//   NAME.snapshot   a copy of the states, made for a watcher, and then its checksum
//   K.HOST.registry the NAMEs of the processes that one kappa-monitor serves, one per line
//   control, request, full and binaries; and K.settings and K.done for each `kappa record`
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "recorder/format/calls.h"
#include "recorder/format/event_format.h"

namespace kappa::recorder {

/// Changes with the layout of any struct here, or the numbering of `RecordKind`.
/// archive/format_v1.h reads the previous version.
inline constexpr Word format_magic = 0x3230'4150'5041'4b00;
inline constexpr const char* settings_variable = "KAPPA_RECORD_SETTINGS";

using PathBuffer = std::array<char, 3072>;
using NameBuffer = std::array<char, 96>;

struct CounterSetting {
  NameBuffer name{};
  std::uint32_t type = 0;  // as for perf_event_open
  Word config = 0;
};

struct Settings {
  Word magic = format_magic;
  PathBuffer records_directory{};
  PathBuffer scratch_directory{};  // empty if the files are written to `records_directory`
  std::uint32_t launch_rank = 0;
  std::int32_t parent_pid = 0;  // of `kappa record`
  Word max_bytes = 0;           // 0 for no limit
  Word sample_period_ns = 0;
  Word start_real_ns = 0;
  Word window_begin_ns = 0;  // relative to `start_real_ns`
  Word window_end_ns = ~Word{0};
  std::uint32_t counter_count = 0;
  std::array<CounterSetting, max_counters> counters{};
};

/// The contents of the `control` file. Watchers apply all fields; recorded processes only
/// `tracing`.
struct Control {
  enum class Tracing : std::uint32_t { as_started, paused, resumed };
  Tracing tracing = Tracing::as_started;
  std::uint32_t depth = 0;  // 0 for whole stacks
  Word period_ns = 1'000'000'000;
  std::array<char, 1024> ranks{};  // such as "0-3,8"; empty for all
};

/// kappa-monitor polls the control files at multiples of an interval on the real-time clock. All
/// ranks are therefore sampled at the same time, and a watcher knows when the snapshots are ready.
inline constexpr Word max_poll_interval_ns = 100'000'000;
inline constexpr Word min_poll_interval_ns = 10'000'000;
/// Returns the time from `real_ns` to the next multiple of `interval_ns`.
constexpr Word get_poll_delay_ns(Word real_ns, Word interval_ns) {
  return interval_ns - real_ns % interval_ns;
}

/// Asks every process for a snapshot.
struct SnapshotRequest {
  Word number = 0;
  Word interval_ns = max_poll_interval_ns;  // the poll interval while requests keep arriving
};

/// Detects torn reads of a snapshot, which is overwritten in place because a new file costs ten
/// times as much.
inline Word compute_checksum(std::string_view bytes) {
  return std::hash<std::string_view>{}(bytes);
}

/// Simultaneous readings of three clocks.
struct ClockReading {
  Word ticks = 0;
  Word steady_ns = 0;
  Word real_ns = 0;
};

/// The offset to add to this host's steady clock to get that of rank 0.
struct ClockOffset {
  Word steady_ns = 0;  // time of the measurement, or 0 if there was none
  std::int64_t offset_ns = 0;
};

enum class StopReason : std::uint32_t { none, max_size, disk_full, write_error };

struct ProcessState {
  Word magic = format_magic;
  NameBuffer host{};
  NameBuffer job_name{};  // the launcher's job id, if any
  PathBuffer program{};
  std::int32_t pid = 0;
  std::int32_t rank = -1;  // -1 before MPI_Init returns
  std::uint32_t world_size = 0;
  std::uint32_t thread_count = 0;
  bool uses_mpi = false;
  bool uses_openmp = false;
  bool finalized = false;
  bool exited = false;
  bool paused = false;
  StopReason stop_reason = StopReason::none;
  ClockReading start_clocks;
  ClockReading last_clocks;
  std::array<ClockOffset, 2> offsets{};
  std::uint32_t counter_count = 0;
  std::array<CounterSetting, max_counters> counters{};
  Word request = 0;           // the watcher's request that a snapshot answers
  Word definition_words = 1;  // the first is unused, so that no ref is 0
  ClockReading heartbeat;     // when kappa-monitor last saw the process running
  bool is_paused_by_program = false;
  bool has_unrecorded_child = false;  // a child of fork() made calls that would be recorded
  std::uint8_t exit_status = 0;
  std::uint8_t child_signal = 0;  // the signal by which a child process crashed or was killed, or 0
};

/// A definition is a header word (kind and size in bytes), one of the structs below, and then text
/// or 32-bit numbers. Its ref is the index of the header word.
enum class DefinitionKind : std::uint32_t {
  module,
  text,
  numbers,
  communicator,
  window,
  file,
  team,
  not_observed,  // text: see Process::report_not_observed()
  incomplete,    // text: see Process::report_incomplete()
  eager_limit,   // numbers: a peer's world rank, and the largest eager send to it in bytes
  call_ids,      // text: the writer's `call_ids`
  fingerprint,   // a FingerprintDefinition
};

struct ModuleDefinition {  // followed by its path
  Word begin, end, bias;
};
struct FingerprintDefinition {
  Word module;       // as in Node::module
  Word fingerprint;  // see elf_fingerprint.h
};
struct CommunicatorDefinition {
  enum Type : std::uint32_t { ordinary, world, self };
  Word identity;               // the same in all its members
  Word collective_count;       // the collective calls entered so far
  std::uint32_t group;         // numbers: world ranks
  std::uint32_t remote_group;  // of an intercommunicator, or 0
  Type type;
};
struct WindowDefinition {
  Word identity;
  std::uint32_t communicator;
};
struct FileDefinition {  // followed by its name
  Word identity;
  std::uint32_t communicator;  // 0 for a POSIX file
};
// A team definition holds numbers: the indices of its threads.

/// Marks a node's address as the start of a function.
inline constexpr Word entry_flag = Word{1} << 63;

/// A node of a thread's call tree, with running totals. Parents precede their children, and node 0
/// is the root.
struct Node {
  /// For a frame, the return address. For a directive or function, a return address, an entry
  /// address or 0. For a marked region, the ref of its name.
  Word address;
  std::uint32_t parent;
  /// The module that held `address`: 1 for the process's first module definition, 0 for unknown.
  std::uint32_t module;
  std::uint32_t next_in_bucket;  // of the recorder's hash table of nodes
  Call call;
  std::uint16_t depth;
  Word visits;
  /// Exclusive time, or inclusive time for a block. The timestamp is subtracted on entry and added
  /// on exit, so a negative value plus the current time is the total, including the open visit.
  std::int64_t ticks;
  std::array<Word, max_counters> counts;
};

/// A message, collective or process group that the current MPI call waits for.
struct WaitTarget {
  enum Type : std::uint32_t { receive, send, collective, finalize, group };
  static constexpr std::int32_t any = -1;
  Type type;
  std::uint32_t ref;  // a communicator, or a `numbers` definition for `group`
  std::int32_t peer;  // rank in the communicator
  std::int32_t tag;   // for a collective, the low bits of its sequence number
};

inline constexpr std::size_t max_scopes = 512;
inline constexpr std::size_t max_wait_targets = 64;

/// A thread's open scopes and wait targets. `version` is a sequence lock: a copy is consistent if
/// it was even and unchanged before and after the copy.
struct ThreadPosition {
  std::uint32_t version = 0;
  std::uint32_t node = 0;  // of the last call or sample
  std::uint32_t depth = 0;
  std::uint32_t wait_target_count = 0;
  Word last_event_ticks = 0;     // of the last enter, leave or sample
  Word polling_start_ticks = 0;  // of consecutive failed polls, or 0
  Word unassigned_ticks = 0;     // computation not yet attributed to a node
  std::array<WaitTarget, max_wait_targets> wait_targets{};
  std::array<std::uint32_t, max_scopes> scopes{};  // the open nodes, outermost first
};

enum class ThreadRole : std::uint32_t { main, openmp, posix };

struct ThreadState {
  Word written_word_count = 0;  // all event words so far
  Word flushed_word_count = 0;  // those in the events file
  Word start_ticks = 0;
  std::uint32_t node_count = 1;
  ThreadRole role = ThreadRole::main;
  bool is_running = true;
  bool has_paused = false;
  ThreadPosition position;
};

inline constexpr std::size_t buffer_words = std::size_t{32} * 1024;
inline constexpr std::size_t buffer_offset = 4096;
inline constexpr std::size_t nodes_offset = buffer_offset + buffer_words * sizeof(Word);
static_assert(sizeof(ThreadState) <= buffer_offset);

}  // namespace kappa::recorder
