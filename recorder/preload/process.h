// The recording state of this process: its settings, definitions and threads.
#pragma once

#include <span>

#include "recorder/preload/modules.h"
#include "recorder/preload/system.h"

namespace kappa::recorder {

class Thread;

/// Whether the process's trace is paused. kappa-monitor writes the flag in the mapped state.
class PauseFlag {
 public:
  void bind_flag(bool& shared_flag) { shared_flag_ = &shared_flag; }
  bool load(std::memory_order order = std::memory_order_seq_cst) const {
    return std::atomic_ref{*shared_flag_}.load(order) || is_set_by_program.load(order);
  }

  std::atomic<bool> is_set_by_program = false;

 private:
  bool* shared_flag_ = nullptr;
};

class KAPPA_EXPORT Process {
 public:
  /// Initialises recording on the first call, and attaches a new Thread to the calling thread.
  void start_recording();
  /// Stores the final state at exit, and moves the files out of the scratch directory.
  void finish_recording();
  /// Stores the `status` with which the process exits. Async-signal-safe.
  void record_exit(int status);
  /// Stops recording in all processes of the run. The program continues.
  void stop_recording(StopReason reason);
  /// Calls `stop_recording` after a file operation has failed with `error_number`.
  void stop_on_error(int error_number);
  /// Accounts for `bytes` more of events. Stops recording and returns false if they would exceed
  /// --max-size or the free disk space.
  bool reserve_disk_space(std::size_t bytes);
  /// In a fork() child, which is not recorded, sets the parent's `has_unrecorded_child`.
  void mark_unrecorded_child();
  /// In a fork() child that is about to exit, calls `mark_unrecorded_child` if its processor time
  /// is significant.
  void check_child_cpu_time();

  /// Records that the program does something that the recorder cannot see. `activity` is a noun
  /// phrase, such as "MPI calls made through a library handle". The report starts with it, and no
  /// budget passes. Each call adds a definition, so call it once per cause. Thread-safe.
  void report_not_observed(std::string_view activity) {
    if (state != nullptr)
      add_definition(DefinitionKind::not_observed, std::as_bytes(std::span{activity}));
  }
  /// Like `report_not_observed`, for records that end early. `reason` is a clause, such as "a
  /// thread had no buffer".
  void report_incomplete(std::string_view reason) {
    if (state != nullptr)
      add_definition(DefinitionKind::incomplete, std::as_bytes(std::span{reason}));
  }

  /// Appends a definition that consists of `header` and `payload`. Returns its ref, or 0 if the
  /// file cannot grow. Thread-safe.
  std::uint32_t add_definition(DefinitionKind kind, std::span<const std::byte> header,
                               std::span<const std::byte> payload = {});
  template <class Header>
  std::uint32_t add_definition(DefinitionKind kind, const Header& header,
                               std::string_view payload = {}) {
    return add_definition(kind, std::as_bytes(std::span{&header, 1}),
                          std::as_bytes(std::span{payload}));
  }
  std::uint32_t define_numbers(DefinitionKind kind, std::span<const std::uint32_t> numbers) {
    return add_definition(kind, std::span<const std::byte>{}, std::as_bytes(numbers));
  }
  /// Returns the struct at the start of the definition `ref`, in the mapped file.
  template <class Header>
  Header& get_definition(std::uint32_t ref) const {
    return *reinterpret_cast<Header*>(get_definition_words() + ref + 1);
  }
  Word* get_definition_words() const {
    return reinterpret_cast<Word*>(file_.data() + sizeof(ProcessState));
  }
  /// Defines the modules that have been loaded since the last call.
  static void define_new_modules() { define_loaded_modules(); }

  /// Converts `nanoseconds` in fixed point, so that the program's floating-point flags do not
  /// change.
  Word to_ticks(Word nanoseconds) const {
    return nanoseconds / rate_scale * scaled_ticks_per_ns_ +
           nanoseconds % rate_scale * scaled_ticks_per_ns_ / rate_scale;
  }

  /// Implements MPI_Pcontrol. It cannot end a pause that a watcher or --window has set.
  void set_paused_by_program(bool is_paused) {
    paused.is_set_by_program = state->is_paused_by_program = is_paused;
  }

  PauseFlag paused;
  bool has_counters = false;
  Word max_poll_gap = 0;     // in ticks; closer failed polls are merged
  Word min_sampled_gap = 0;  // shorter computation may get no sample
  Word min_blocked_gap = 0;  // longer intervals are checked for blocked time
  ProcessState* state = nullptr;
  std::atomic<bool> is_loaded = false;  // the program's libraries are initialised
  SpinLock threads_lock;
  Settings settings;
  FixedString name;       // of its files, without directory or extension
  FixedString path_stem;  // `name` with the directory

 private:
  static constexpr Word rate_scale = Word{1} << 20;

  bool initialize_process();
  bool create_state();
  void calibrate_clock();
  void move_scratch_files() const;

  SpinLock start_lock_;
  SpinLock definitions_lock_;
  bool is_start_attempted_ = false;
  Word scaled_ticks_per_ns_ = rate_scale;
  std::atomic<Word> stored_bytes_ = 0;
  GrowingFile file_;
  FixedString state_path_;
  FixedString stop_marker_path_;
};

extern KAPPA_EXPORT Process process;

/// Disables recording in a fork() child, which shares its parent's mapped files.
void disable_recording_in_child();

}  // namespace kappa::recorder
