#include "trace-reader/events/location_reader.h"

#include <algorithm>

namespace kappa::trace_reader {

void LocationReader::advance_time_checked(model::Ticks time) {
  model::Location& location = context_.location;
  if (context_.timeline.empty()) {
    context_.now = location.begin =
        std::clamp(time, -max_run_duration * 1500, max_run_duration * 1500);
    context_.add_step();
  } else if (time < context_.now || time >= location.begin + max_run_duration) {
    if (!has_pending_flush_ || time < flush_begin_)
      context_.import_state.notes.add_anomaly(model::TraceAnomaly::time_runs_backwards);
  } else {
    context_.now = time;
    if (std::exchange(has_pending_flush_, false)) {
      const model::Step interrupted_step = context_.get_current_step();
      context_.insert_flush(flush_begin_, flush_end_);
      threads_.move_fork(interrupted_step, context_.get_current_step());
      mpi_.get_poll_tracker().end_loop();
    }
  }
  if (!has_pending_flush_) fast_path_end_ = location.begin + max_run_duration;
}

inline void LocationReader::enter_path(model::CallPathId callee) {
  const model::Role role = context_.paths[callee].role;
  context_.path = callee;
  if (role == model::Role::user) {
    context_.add_step(true);
    return;
  }
  context_.is_in_library_call = model::is_mpi(role) || role >= model::Role::thread_join;
  context_.call_has_record = false;
  if (model::is_mpi(role)) {
    mpi_.enter_call(context_, role);
  } else {
    threads_.enter_construct(context_);
  }
}

inline void LocationReader::leave_construct() {
  if (model::is_mpi(context_.get_role())) {
    mpi_.leave_call(context_);
  } else {
    threads_.leave_construct(context_);
  }
  context_.is_in_library_call = false;
}

inline void LocationReader::leave_region(Ref region) {
  if (call_stack_.try_fold_leave()) return;
  if (context_.paths[context_.path].region_ref != region || region == base::none<Ref>)
    return leave_region_out_of_order(region);
  if (context_.get_role() != model::Role::user) leave_construct();
  context_.path = context_.paths[context_.path].parent;
  context_.add_step();
}

void LocationReader::leave_region_out_of_order(Ref region) {
  const model::RegionId* definition = find_value(context_.definitions.regions, region);
  const model::RegionId region_id = definition != nullptr ? *definition : undefined_region;
  const model::CallPathId open_path = CallStackTracker::find_open_path(context_, region_id);
  if (open_path == base::none<model::CallPathId> && threads_.is_at_task_root(context_))
    return threads_.leave_migrated_region(context_, region_id);
  if (open_path != context_.path && !threads_.is_in_explicit_task()) {
    context_.import_state.notes.add_anomaly(model::TraceAnomaly::leave_out_of_order, 1,
                                            context_.trace.regions[region_id].name);
  }
  if (open_path == base::none<model::CallPathId>) return;
  if (context_.get_role() != model::Role::user) leave_construct();
  context_.path = context_.paths[open_path].parent;
  context_.add_step();
}

void LocationReader::switch_measurement(bool is_on) {
  if (context_.is_in_library_call) {
    leave_construct();
    call_stack_.clear_folded_regions();
    context_.path = context_.paths[context_.path].parent;
  }
  if (is_on) {
    context_.add_step();
    return;
  }
  context_.import_state.notes.add_anomaly(model::TraceAnomaly::measurement_off);
  context_.timeline.append_step(
      context_.now,
      context_.paths.find_or_add_child(context_.trace, model::root_call_path, unrecorded_region),
      true);
}

void LocationReader::finish_location() {
  if (exception_) std::rethrow_exception(exception_);
  if (context_.timeline.empty()) return;
  model::Location& location = context_.location;
  LocationImportState& import_state = context_.import_state;
  const u32 depth = context_.paths[context_.path].depth;
  if (import_state.has_calls && !import_state.has_samples && depth != 0)
    import_state.notes.add_anomaly(model::TraceAnomaly::region_never_left, depth,
                                   context_.get_region().name);
  if (context_.get_role() != model::Role::user) leave_construct();
  location.end = context_.now;
  location.timeline.append_step(context_.now, model::root_call_path, false);

  mpi_.finish_location(context_);
  ThreadTracker::finish_location(context_);
  if (location.kind != model::Location::Kind::cpu) {
    location.links.clear();
    location.completions.clear();
    location.polls.clear();
    import_state.taskgroup_links.clear();
    import_state.task_starts.clear();
  }
  location.timeline.shrink_to_fit();
  location.links.shrink_to_fit();
  location.envelopes.shrink_to_fit();
  location.completions.shrink_to_fit();
}

#define KAPPA_ON(record, ...) \
  set_handler(callbacks, OTF2_EvtReaderCallbacks_Set##record##Callback, __VA_ARGS__)

void LocationReader::register_callbacks(OTF2_EvtReaderCallbacks* callbacks) {
  using Self = LocationReader;
  register_call_stack_callbacks(callbacks);
  register_mpi_callbacks(callbacks);
  register_thread_callbacks(callbacks);
  KAPPA_ON(MeasurementOnOff, [](Self& self, OTF2_MeasurementMode mode) {
    self.switch_measurement(mode == OTF2_MEASUREMENT_ON);
  });
  KAPPA_ON(BufferFlush, [](Self& self, u64 stop_time) {
    self.context_.import_state.notes.add_anomaly(model::TraceAnomaly::buffer_flush);
    self.has_pending_flush_ = true;
    self.flush_begin_ = self.context_.now;
    self.flush_end_ = static_cast<model::Ticks>(stop_time);
    self.fast_path_end_ = self.context_.now + 1;
  });
  KAPPA_ON(Metric, [](Self& self, Ref metric, std::uint8_t count, const OTF2_Type* types,
                      const OTF2_MetricValue* values) {
    self.context_.add_counter_readings(metric, {types, count}, values);
  });
  KAPPA_ON(ProgramBegin, [](Self& self, Ref name, auto...) {
    self.context_.import_state.program =
        std::filesystem::path{self.context_.definitions.raw.get_string(name)}.filename();
  });
  KAPPA_ON(IoOperationComplete, [](Self& self, Ref, u64 bytes, u64) {
    if (bytes != OTF2_UNDEFINED_UINT64) self.context_.add_amount(0, bytes);
  });
  KAPPA_ON(ParameterUnsignedInt, [](Self& self, Ref ref, u64 value) {
    const model::Parameter* parameter = find_value(self.context_.definitions.parameters, ref);
    if (parameter == nullptr) return;
    if (*parameter == model::Parameter::sleep) {
      self.mpi_.get_poll_tracker().add_sleep(self.context_, static_cast<model::Ticks>(value));
    } else {
      self.threads_.add_parameter(self.context_, *parameter, value);
    }
  });

  // These only advance the time, since any record may be a location's first or last.
  constexpr auto ignore_fields = [](Self&, auto...) {};
  KAPPA_ON(Unknown, ignore_fields);
  KAPPA_ON(ProgramEnd, ignore_fields);
  KAPPA_ON(ParameterString, ignore_fields);
  KAPPA_ON(ParameterInt, ignore_fields);
  KAPPA_ON(RmaWinCreate, ignore_fields);
  KAPPA_ON(RmaWinDestroy, ignore_fields);
  KAPPA_ON(RmaPut, ignore_fields);
  KAPPA_ON(RmaGet, ignore_fields);
  KAPPA_ON(RmaOpCompleteBlocking, ignore_fields);
  KAPPA_ON(CommCreate, ignore_fields);
  KAPPA_ON(CommDestroy, ignore_fields);
}

void LocationReader::register_call_stack_callbacks(OTF2_EvtReaderCallbacks* callbacks) {
  using Self = LocationReader;
  KAPPA_ON(Enter, [](Self& self, Ref region) {
    EventContext& context = self.context_;
    if (self.call_stack_.try_fold_enter(context)) return;
    const Ref source_location = context.definitions.sites.empty()
                                    ? base::none<Ref>
                                    : CallStackTracker::find_source_location(context);
    self.enter_path(self.call_stack_.find_callee(context, region, source_location));
  });
  KAPPA_ON(Leave, [](Self& self, Ref region) { self.leave_region(region); });
  KAPPA_ON(CallingContextEnter, [](Self& self, Ref calling_context, u32) {
    EventContext& context = self.context_;
    const model::CallPathId path =
        self.call_stack_.find_calling_context_path(context, calling_context);
    if (context.paths[path].depth == 0)
      return context.import_state.notes.add_anomaly(model::TraceAnomaly::undefined_reference);
    context.import_state.has_calls = true;
    if (!self.call_stack_.try_fold_enter(context)) self.enter_path(path);
  });
  KAPPA_ON(CallingContextLeave, [](Self& self, Ref calling_context) {
    EventContext& context = self.context_;
    const model::CallPathId path =
        self.call_stack_.find_calling_context_path(context, calling_context);
    if (!context.is_in_library_call) context.path = path;
    self.leave_region(context.paths[path].region_ref);
  });
  KAPPA_ON(CallingContextSample, [](Self& self, Ref calling_context, auto...) {
    self.call_stack_.add_sample(self.context_, calling_context);
  });
}

void LocationReader::register_mpi_callbacks(OTF2_EvtReaderCallbacks* callbacks) {
  using Self = LocationReader;
  KAPPA_ON(MpiSend, [](Self& self, auto... fields) {
    self.mpi_.add_blocking_send(self.context_, fields...);
  });
  KAPPA_ON(MpiRecv, [](Self& self, auto... fields) {
    self.mpi_.add_blocking_receive(self.context_, fields...);
  });
  KAPPA_ON(MpiIsend, [](Self& self, u32 peer, Ref communicator, u32 tag, u64 bytes, u64 request) {
    const model::Envelope envelope = self.mpi_.make_message_envelope(
        self.context_, model::LinkKind::send, peer, communicator, tag, bytes);
    self.mpi_.post_request(self.context_, request, envelope);
  });
  KAPPA_ON(MpiIsendComplete, [](Self& self, u64 request) {
    self.mpi_.complete_without_envelope(self.context_, request);
  });
  KAPPA_ON(MpiIrecvRequest,
           [](Self& self, u64 request) { self.mpi_.post_receive(self.context_, request); });
  KAPPA_ON(MpiIrecv, [](Self& self, u32 peer, Ref communicator, u32 tag, u64 bytes, u64 request) {
    const model::Envelope envelope = self.mpi_.make_message_envelope(
        self.context_, model::LinkKind::receive, peer, communicator, tag, bytes);
    self.mpi_.complete_with_envelope(self.context_, request, envelope);
  });
  KAPPA_ON(MpiRequestCancelled, [](Self& self, u64 request) {
    self.mpi_.complete_with_envelope(self.context_, request, {});
  });

  KAPPA_ON(MpiCollectiveBegin, [](Self& self) { MpiTracker::begin_collective(self.context_); });
  KAPPA_ON(MpiCollectiveEnd,
           [](Self& self, auto... fields) { self.mpi_.end_collective(self.context_, fields...); });
  KAPPA_ON(NonBlockingCollectiveRequest,
           [](Self& self, u64 request) { self.mpi_.post_request(self.context_, request, {}); });
  KAPPA_ON(NonBlockingCollectiveComplete,
           [](Self& self, OTF2_CollectiveOp operation, Ref communicator, u32 root, u64 sent_bytes,
              u64 received_bytes, u64 request) {
             const model::Envelope envelope = self.mpi_.make_collective_envelope(
                 self.context_, operation, communicator, root, sent_bytes, received_bytes);
             self.mpi_.complete_with_envelope(self.context_, request, envelope);
           });

  KAPPA_ON(RmaCollectiveEnd, [](Self& self, OTF2_CollectiveOp, u32, Ref window, auto...) {
    EventContext& context = self.context_;
    const model::LinkKind kind = context.get_role() == model::Role::mpi_fence
                                     ? model::LinkKind::fence
                                     : model::LinkKind::creation;
    MpiTracker::add_group_collective(context, kind,
                                     find_value(context.definitions.windows, window));
  });
  KAPPA_ON(RmaOpCompleteNonBlocking,
           [](Self& self, auto...) { MpiTracker::complete_one_sided_request(self.context_); });
  KAPPA_ON(RmaGroupSync, [](Self& self, u32, Ref window, Ref group) {
    MpiTracker::synchronize_epoch(self.context_, window, group);
  });
  constexpr auto lock_window = [](Self& self, Ref window, u32 target, u64, OTF2_LockType type) {
    MpiTracker::lock_window(
        self.context_, window, target,
        type == OTF2_LOCK_EXCLUSIVE ? model::exclusive_lock : model::shared_lock);
  };
  KAPPA_ON(RmaRequestLock, lock_window);
  KAPPA_ON(RmaAcquireLock, lock_window);
  KAPPA_ON(RmaReleaseLock, [](Self& self, Ref window, u32 target, u64) {
    MpiTracker::lock_window(self.context_, window, target, model::unlock);
  });

  constexpr auto use_file = [](Self& self, Ref handle, auto...) {
    EventContext& context = self.context_;
    if (context.get_role() != model::Role::mpi_collective_io) return;
    MpiTracker::add_group_collective(context, model::LinkKind::collective_io,
                                     find_value(context.definitions.files, handle));
  };
  KAPPA_ON(IoCreateHandle, use_file);
  KAPPA_ON(IoDestroyHandle, use_file);
  // The flag also marks MPI_File_sync and the first half of a split collective.
  KAPPA_ON(IoOperationBegin, [](Self& self, Ref handle, OTF2_IoOperationMode,
                                OTF2_IoOperationFlag flags, auto...) {
    EventContext& context = self.context_;
    if (context.get_role() == model::Role::mpi_collective_io ||
        (flags == OTF2_IO_OPERATION_FLAG_COLLECTIVE && model::is_mpi(context.get_role()))) {
      MpiTracker::add_group_collective(context, model::LinkKind::collective_io,
                                       find_value(context.definitions.files, handle));
    }
  });
}

void LocationReader::register_thread_callbacks(OTF2_EvtReaderCallbacks* callbacks) {
  using Self = LocationReader;
  constexpr auto fork_team = [](Self& self, auto...) { self.threads_.fork_team(self.context_); };
  KAPPA_ON(ThreadFork, fork_team);
  KAPPA_ON(OmpFork, fork_team);
  constexpr auto join_team = [](Self& self, auto...) { self.threads_.join_team(self.context_); };
  KAPPA_ON(ThreadJoin, join_team);
  KAPPA_ON(OmpJoin, join_team);
  KAPPA_ON(ThreadTeamBegin,
           [](Self& self, Ref team) { self.threads_.begin_team(self.context_, team); });
  KAPPA_ON(ThreadTeamEnd, [](Self& self, Ref) { self.threads_.end_team(self.context_); });

  KAPPA_ON(ThreadTaskCreate, [](Self& self, Ref, u32, u32 generation) {
    self.threads_.create_task(self.context_, generation);
  });
  KAPPA_ON(OmpTaskCreate, [](Self& self, u64) { ThreadTracker::create_task(self.context_); });
  KAPPA_ON(ThreadTaskSwitch, [](Self& self, Ref, u32 creator, u32 generation) {
    self.threads_.switch_task(self.context_, creator,
                              generation == 0 ? 0 : u64{creator} << 32 | generation);
  });
  KAPPA_ON(OmpTaskSwitch, [](Self& self, u64 task) {
    self.threads_.switch_task(self.context_, base::none<u32>, task);
  });
  constexpr auto complete_task = [](Self& self, auto...) {
    self.threads_.complete_task(self.context_);
  };
  KAPPA_ON(ThreadTaskComplete, complete_task);
  KAPPA_ON(OmpTaskComplete, complete_task);

  // Each paradigm numbers its own locks.
  KAPPA_ON(ThreadAcquireLock, [](Self& self, u32 paradigm, u32 lock, u32 order) {
    ThreadTracker::acquire_lock(self.context_, lock ^ paradigm << 26, order);
  });
  KAPPA_ON(ThreadReleaseLock, [](Self& self, u32 paradigm, u32 lock, u32 order) {
    ThreadTracker::release_lock(self.context_, lock ^ paradigm << 26, order);
  });
  KAPPA_ON(OmpAcquireLock, [](Self& self, u32 lock, u32 order) {
    ThreadTracker::acquire_lock(self.context_, lock, order);
  });
  KAPPA_ON(OmpReleaseLock, [](Self& self, u32 lock, u32 order) {
    ThreadTracker::release_lock(self.context_, lock, order);
  });

  KAPPA_ON(ThreadCreate, [](Self& self, Ref, u64 key) {
    ThreadTracker::create_thread(self.context_, static_cast<u32>(key));
  });
  KAPPA_ON(ThreadBegin, [](Self& self, Ref, u64 key) {
    ThreadTracker::begin_thread(self.context_, static_cast<u32>(key));
  });
  KAPPA_ON(ThreadEnd, [](Self& self, Ref, u64 key) {
    ThreadTracker::end_thread(self.context_, static_cast<u32>(key));
  });
  KAPPA_ON(ThreadWait, [](Self& self, Ref, u64 key) {
    ThreadTracker::join_thread(self.context_, static_cast<u32>(key));
  });
}

#undef KAPPA_ON

}  // namespace kappa::trace_reader
