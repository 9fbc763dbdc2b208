#pragma once

#include <exception>
#include <limits>

#include "trace-reader/events/call_stack_tracker.h"
#include "trace-reader/events/mpi_tracker.h"
#include "trace-reader/events/thread_tracker.h"

namespace kappa::trace_reader {

/// No event lies further than this from its location's first: 17 days at 3 GHz.
inline constexpr model::Ticks max_run_duration = model::Ticks{1} << 52;

/// Keeps the time of one location, and dispatches its OTF2 event records to the trackers. Readers
/// of different locations can run concurrently.
class LocationReader {
 public:
  /// The records fill `location` and `import_state`.
  LocationReader(const model::Trace& trace, const Definitions& definitions,
                 model::Location& location, LocationImportState& import_state)
      : context_{trace, definitions, location, import_state}, mpi_{trace} {}

  /// Sets callbacks whose user data must be a LocationReader.
  static void register_callbacks(OTF2_EvtReaderCallbacks* callbacks);
  /// Ends the timeline after the last record. Rethrows the exception of a callback, if any.
  void finish_location();

 private:
  using Ref = Definitions::Ref;
  using u32 = std::uint32_t;
  using u64 = std::uint64_t;

  /// Registers `Handler`, a lambda that takes the reader and the record's own fields.
  template <class Handler, class... Fields>
  static void set_handler(OTF2_EvtReaderCallbacks* callbacks,
                          OTF2_ErrorCode (*set_callback)(OTF2_EvtReaderCallbacks*,
                                                         OTF2_CallbackCode (*)(u64, u64, u64, void*,
                                                                               OTF2_AttributeList*,
                                                                               Fields...)),
                          Handler) {
    set_callback(callbacks, [](u64, u64 time, u64, void* user_data, OTF2_AttributeList* attributes,
                               Fields... fields) {
      auto& reader = *static_cast<LocationReader*>(user_data);
      try {
        reader.context_.attributes = attributes;
        reader.advance_time(static_cast<model::Ticks>(time));  // a wrapped time becomes negative
        Handler{}(reader, fields...);
        return OTF2_CALLBACK_SUCCESS;
      } catch (...) {
        reader.exception_ = std::current_exception();
        return OTF2_CALLBACK_INTERRUPT;
      }
    });
  }
  static void register_call_stack_callbacks(OTF2_EvtReaderCallbacks* callbacks);
  static void register_mpi_callbacks(OTF2_EvtReaderCallbacks* callbacks);
  static void register_thread_callbacks(OTF2_EvtReaderCallbacks* callbacks);

  void advance_time(model::Ticks time) {
    if (time < context_.now || time >= fast_path_end_) [[unlikely]] {
      return advance_time_checked(time);
    }
    context_.now = time;
  }
  /// Handles the first record, a `time` that is out of range, and a pending buffer flush.
  void advance_time_checked(model::Ticks time);
  void enter_path(model::CallPathId callee);
  void leave_construct();
  void leave_region(Ref region);
  void leave_region_out_of_order(Ref region);
  void switch_measurement(bool is_on);

  EventContext context_;
  model::Ticks fast_path_end_ = std::numeric_limits<model::Ticks>::min();
  model::Ticks flush_begin_ = 0;
  model::Ticks flush_end_ = 0;
  bool has_pending_flush_ = false;
  std::exception_ptr exception_;
  CallStackTracker call_stack_;
  MpiTracker mpi_;
  ThreadTracker threads_;
};

}  // namespace kappa::trace_reader
