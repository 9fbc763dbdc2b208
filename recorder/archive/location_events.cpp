#include "recorder/archive/location_events.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/sleep_markers.h"
#include "recorder/archive/communication.h"
#include "recorder/archive/one_sided_polling.h"
#include "recorder/archive/region_stack.h"

namespace kappa::recorder {
namespace {

class EventWriter {
 public:
  EventWriter(LocationWriter& location, Symbolizer& symbolizer, TrafficFilter* traffic_filter)
      : location_{location},
        regions_{location, symbolizer},
        communication_{location, traffic_filter} {}

  void write_all_events() {
    const ProcessState& process = location_.process.state;
    const bool is_main = location_.thread == 0;
    if (is_main) {
      location_.write_record(
          OTF2_EvtWriter_ProgramBegin, to_steady_ns(location_.process.threads[0].state.start_ticks),
          location_.definitions.define_string(process.program.data()), 0, nullptr);
    }
    EventReader events{location_.process, location_.thread};
    while (const auto event = events.read_event()) {
      if (!paused_ || event->get_kind() == RecordKind::resume)
        write_event(*event, events.get_ticks());
    }
    end_lock_polling();
    location_.blocked_ns += undecided_sleep_ns_;
    discount_library_blocking();
    if (!paused_) enter_unfinished_call();
    const bool is_truncated = !open_scopes_.empty() || is_main;
    const Word end = is_truncated ? to_steady_ns(process.last_clocks.ticks) : location_.last_ns;
    if (!paused_) close_all_scopes(end);
    if (is_main)
      location_.write_record(OTF2_EvtWriter_ProgramEnd, paused_ ? 0 : end, OTF2_UNDEFINED_INT64);
  }

 private:
  /// An open region, fork, team or task. `kind` is that of the event that opened it.
  struct OpenScope {
    RecordKind kind;
    OTF2_CommRef team = 0;
    std::uint32_t number = 0;   // this thread's number in `team`
    std::uint32_t creator = 0;  // with `generation`, identifies the running task
    std::uint32_t generation = 0;
    Word call_count = 0;  // of a lock test, with the failed tests before it
  };

  /// A loop of failed lock tests, which is one visit together with the test that succeeds.
  struct LockPolling {
    std::uint32_t node = 0;  // 0 if there is no such loop
    Word call_count = 0;
    Word begin = 0;
    Word end = 0;  // of the last test, or of a sleep after it
    Word last_test_end = 0;
    Word last_run_ns = 0;  // the length of the last unbroken run of tests
    bool is_asleep = false;
    std::uint32_t sample_node = 0;  // of a sample since the last test, or 0
    Word sample_time = 0;
  };

  Call get_call(std::uint32_t node) const {
    const std::vector<Node>& nodes = location_.process.threads[location_.thread].nodes;
    return node < nodes.size() ? nodes[node].call : Call::frame;
  }
  Word to_steady_ns(Word ticks) const { return location_.clock.to_steady_ns(ticks); }
  OTF2_CommRef get_thread_contingent() const {
    return location_.definitions.get_thread_contingent(location_.rank);
  }
  OpenScope& push_scope(RecordKind kind) {
    open_scopes_.push_back(open_scopes_.empty() ? OpenScope{} : open_scopes_.back());
    open_scopes_.back().kind = kind;
    open_scopes_.back().call_count = 0;
    return open_scopes_.back();
  }

  /// A blocking call is logged when it returns, so one that the process died in has no event.
  void enter_unfinished_call() {
    const ThreadImage& thread = location_.process.threads[location_.thread];
    const ThreadPosition& position = thread.state.position;
    if (position.depth == 0) return;
    const std::uint32_t node = position.scopes[position.depth - 1];
    if (thread.nodes[node].call != Call::blocked) return;
    push_scope(RecordKind::enter);
    regions_.enter_node(node, to_steady_ns(position.last_event_ticks));
  }

  void close_innermost_scope(Word time, bool is_complete) {
    const OpenScope scope = open_scopes_.back();
    open_scopes_.pop_back();
    if (scope.kind == RecordKind::enter) return regions_.leave_node(time, scope.call_count);
    if (scope.kind == RecordKind::fork)
      return location_.write_record(OTF2_EvtWriter_ThreadJoin, time, OTF2_PARADIGM_OPENMP);
    if (scope.kind == RecordKind::team_begin)
      return location_.write_record(OTF2_EvtWriter_ThreadTeamEnd, time, scope.team);
    if (is_complete) {
      location_.write_record(OTF2_EvtWriter_ThreadTaskComplete, time, scope.team, scope.creator,
                             scope.generation);
    }
    if (!open_scopes_.empty()) {
      location_.write_record(OTF2_EvtWriter_ThreadTaskSwitch, time, scope.team,
                             open_scopes_.back().creator, open_scopes_.back().generation);
    }
  }
  void close_scope(RecordKind kind, Word time, bool is_complete = true) {
    if (!open_scopes_.empty() && open_scopes_.back().kind == kind)
      close_innermost_scope(time, is_complete);
  }
  void close_all_scopes(Word time) {
    while (!open_scopes_.empty()) close_innermost_scope(time, true);
    regions_.leave_frames(time);
  }

  void write_event(Event event, Word ticks) {
    const Word time = to_steady_ns(ticks);
    if (lock_polling_.node != 0 && continue_lock_polling(event, ticks)) return;
    switch (event.get_kind()) {
      case RecordKind::tick:
      case RecordKind::clock:
        return;
      case RecordKind::enter:
        push_scope(RecordKind::enter);
        track_call(event.get_ref(), time);
        return regions_.enter_node(event.get_ref(), time);
      case RecordKind::leave:
        if (blocked_begin_ != 0) end_blocking_call(time);
        return close_scope(RecordKind::enter, time);
      case RecordKind::sample:
        return regions_.add_sample(event.get_ref(), time);
      case RecordKind::polls:
        return write_polls(event, ticks);
      case RecordKind::counters:
        return regions_.set_counters(event);
      case RecordKind::blocked:
        location_.blocked_ns += to_steady_ns(ticks + event[0]) - time;
        return regions_.add_blocked_time(to_steady_ns(ticks + event[0]) - time);
      case RecordKind::stall:
        location_.stall_ns = to_steady_ns(ticks + event[0]) - time;
        return;
      case RecordKind::pause:
        blocked_begin_ = 0;
        communication_.cancel_open_receives(location_.last_ns);
        close_all_scopes(time);
        paused_ = true;
        return location_.write_record(OTF2_EvtWriter_MeasurementOnOff, time, OTF2_MEASUREMENT_OFF);
      case RecordKind::resume:
        paused_ = false;
        return location_.write_record(OTF2_EvtWriter_MeasurementOnOff, time, OTF2_MEASUREMENT_ON);
      default:
        if (write_openmp_event(event, time) || write_thread_event(event, time)) return;
        one_sided_polling_.add_communication(event.get_kind());
        communication_.write_event(event, time);
    }
  }

  void write_parameter(model::Parameter parameter, Word time, Word value) {
    std::optional<OTF2_ParameterRef>& ref = parameter_refs_[static_cast<std::size_t>(parameter)];
    if (!ref) ref = location_.definitions.define_parameter(parameter);
    location_.write_record(OTF2_EvtWriter_ParameterUnsignedInt, time, *ref, value);
  }

  /// Whether the program computed between the polls of the run `event`.
  bool has_computation(Event event, Word ticks) const {
    const auto counts = std::bit_cast<PollCounts>(event[1]);
    // After a poll that yields the core, cold caches make even an empty gap last microseconds.
    constexpr Word min_gap_percent = 5;
    if (100 * Word{counts.gap_ticks} < min_gap_percent * event[0]) return false;
    const Word gap_ns = to_steady_ns(ticks + counts.gap_ticks) - to_steady_ns(ticks);
    return PollCounts{counts.calls, static_cast<std::uint32_t>(gap_ns)}.has_computation(
        get_max_empty_gap_ns(location_.process.state.counter_count != 0));
  }

  /// The computation between consecutive polls is written as one interval before them.
  void write_polls(Event event, Word ticks) {
    const auto counts = std::bit_cast<PollCounts>(event[1]);
    const Word polls_begin_ns = to_steady_ns(ticks + counts.gap_ticks);
    const bool is_computing = has_computation(event, ticks);
    regions_.enter_node(event.get_ref(), is_computing ? polls_begin_ns : to_steady_ns(ticks));
    const Word end = to_steady_ns(ticks + event[0]);
    const Call call = get_call(event.get_ref());
    if (!is_mpi(call) && !is_computing) {
      lock_polling_ = {event.get_ref(),          counts.calls, to_steady_ns(ticks), end, end,
                       end - to_steady_ns(ticks)};
      return;
    }
    regions_.leave_node(end, counts.calls, is_computing);
    if (call == Call::mpi_Win_sync) {
      one_sided_polling_.add_mpi_call(call);
    } else if (is_mpi(call)) {
      follows_poll_ = true;
      poll_node_ = event.get_ref();
      undecided_sleep_ns_ = 0;
    }
  }

  /// Returns whether `event` belongs to the open loop of lock tests. Otherwise ends that loop.
  bool continue_lock_polling(Event event, Word ticks) {
    LockPolling& loop = lock_polling_;
    const RecordKind kind = event.get_kind();
    const Word time = to_steady_ns(ticks);
    if (kind == RecordKind::tick || kind == RecordKind::clock || kind == RecordKind::counters ||
        kind == RecordKind::stall)
      return false;
    if (loop.is_asleep && kind == RecordKind::leave) {
      loop.is_asleep = false;
      loop.end = time;
      return true;
    }
    if (kind == RecordKind::sample && loop.sample_node == 0) {
      loop.sample_node = event.get_ref();
      loop.sample_time = time;
      return true;
    }
    const bool is_sleep = kind == RecordKind::enter && get_call(event.get_ref()) == Call::sleep;
    const bool is_test = event.get_ref() == loop.node &&
                         (kind == RecordKind::enter ||
                          (kind == RecordKind::polls && !has_computation(event, ticks)));
    if (!(is_sleep || is_test) || time >= loop.end + get_max_gap_ns(loop, is_sleep)) {
      end_lock_polling();
      return false;
    }
    loop.sample_node = 0;
    if (is_sleep) {
      loop.is_asleep = true;
    } else if (kind == RecordKind::polls) {
      loop.call_count += std::bit_cast<PollCounts>(event[1]).calls;
      loop.end = loop.last_test_end = to_steady_ns(ticks + event[0]);
      loop.last_run_ns = loop.end - time;
    } else {
      push_scope(RecordKind::enter).call_count = std::exchange(loop, {}).call_count + 1;
    }
    return true;
  }

  /// Returns the longest gap in `loop` that is not taken for computation. A loop that has spun for
  /// long may have been preempted.
  static Word get_max_gap_ns(const LockPolling& loop, bool precedes_sleep) {
    const Word overhead_ns = precedes_sleep || loop.end != loop.last_test_end ? 50'000 : 20'000;
    const Word preemption_ns = loop.last_run_ns > 500'000 ? 50'000'000 : 0;
    return std::max(
        {overhead_ns, preemption_ns, loop.call_count > 64 ? (loop.end - loop.begin) / 2 : 0});
  }

  void end_lock_polling() {
    const LockPolling loop = std::exchange(lock_polling_, {});
    if (loop.node == 0) return;
    regions_.leave_node(loop.last_test_end, loop.call_count);
    location_.blocked_ns += loop.end - loop.last_test_end;
    if (loop.sample_node != 0) regions_.add_sample(loop.sample_node, loop.sample_time);
  }

  /// Working time leaves out `process_overhead_s` before MPI_Init and after MPI_Finalize, so the
  /// blocked time does too.
  void discount_library_blocking() {
    Word& blocked_ns = location_.blocked_ns;
    const Word outside_ns =
        blocked_ns_at_init_ + blocked_ns - blocked_ns_at_finalize_.value_or(blocked_ns);
    blocked_ns -= std::min(outside_ns, static_cast<Word>(model::process_overhead_s * 1e9));
  }

  void track_call(std::uint32_t node, Word time) {
    const Call call = get_call(node);
    if (is_mpi(call)) {
      one_sided_polling_.add_mpi_call(call);
      follows_poll_ = false;
      if (node != poll_node_) location_.blocked_ns += undecided_sleep_ns_;
      undecided_sleep_ns_ = 0;
      if (call == Call::mpi_Init || call == Call::mpi_Init_thread)
        blocked_ns_at_init_ = location_.blocked_ns;
      if (call == Call::mpi_Finalize) blocked_ns_at_finalize_ = location_.blocked_ns;
    } else if (call == Call::sleep || call == Call::blocked) {
      blocked_begin_ = time;
      blocked_node_ = node;
    }
  }

  /// A sleep has no region. The analysis needs it only where it may lie between two polls.
  void end_blocking_call(Word time) {
    const Word begin = std::exchange(blocked_begin_, 0);
    const bool is_sleep = get_call(blocked_node_) == Call::sleep;
    if (is_sleep && one_sided_polling_.add_sleep(blocked_node_)) {
      regions_.write_polling_sleep(begin, time);
    } else if (is_sleep && follows_poll_) {
      write_parameter(model::Parameter::sleep, time, time - begin);
      undecided_sleep_ns_ += time - begin;
    } else {
      location_.blocked_ns += time - begin;
    }
  }

  bool write_openmp_event(Event event, Word time) {
    switch (event.get_kind()) {
      case RecordKind::fork:
        regions_.enter_caller_frames(event.get_ref(), time);
        push_scope(RecordKind::fork);
        location_.write_record(OTF2_EvtWriter_ThreadFork, time, OTF2_PARADIGM_OPENMP,
                               event.get_value());
        return true;
      case RecordKind::join:
        close_scope(RecordKind::fork, time);
        return true;
      case RecordKind::team_begin:
        open_scopes_.push_back({RecordKind::team_begin, location_.get_archive_id(event.get_ref()),
                                event.get_value(), event.get_value(), 0});
        location_.write_record(OTF2_EvtWriter_ThreadTeamBegin, time, open_scopes_.back().team);
        return true;
      case RecordKind::team_end:
        close_scope(RecordKind::team_begin, time);
        return true;
      case RecordKind::task_create:
        if (open_scopes_.empty()) return true;
        location_.write_record(OTF2_EvtWriter_ThreadTaskCreate, time, open_scopes_.back().team,
                               open_scopes_.back().number, event.get_value());
        return true;
      case RecordKind::task_begin: {
        regions_.leave_frames(time);
        OpenScope& task = push_scope(RecordKind::task_begin);
        task.creator = event.get_ref();
        task.generation = event.get_value();
        location_.write_record(OTF2_EvtWriter_ThreadTaskSwitch, time, task.team, task.creator,
                               task.generation);
        return true;
      }
      case RecordKind::task_end:
        close_scope(RecordKind::task_begin, time, event.get_value() != 0);
        return true;
      case RecordKind::depend:
        if (event.get_value() >= model::parameter_names.size()) return true;
        if (event.get_ref() != 0) regions_.enter_caller_frames(event.get_ref(), time);
        write_parameter(static_cast<model::Parameter>(event.get_value()), time, event[0]);
        return true;
      default:
        return false;
    }
  }

  bool write_thread_event(Event event, Word time) {
    switch (event.get_kind()) {
      case RecordKind::acquire:
      case RecordKind::release:
        location_.write_record(event.get_kind() == RecordKind::acquire
                                   ? OTF2_EvtWriter_ThreadAcquireLock
                                   : OTF2_EvtWriter_ThreadReleaseLock,
                               time, event[0] != 0 ? OTF2_PARADIGM_OPENMP : OTF2_PARADIGM_PTHREAD,
                               event.get_ref(), event.get_value());
        return true;
      case RecordKind::thread_create:
      case RecordKind::thread_wait:
        if (get_thread_contingent() == OTF2_UNDEFINED_COMM) return true;
        location_.write_record(event.get_kind() == RecordKind::thread_create
                                   ? OTF2_EvtWriter_ThreadCreate
                                   : OTF2_EvtWriter_ThreadWait,
                               time, get_thread_contingent(), event.get_value());
        return true;
      case RecordKind::thread_begin:
        sequence_ = event.get_value();
        location_.write_record(OTF2_EvtWriter_ThreadBegin, time, get_thread_contingent(),
                               sequence_);
        return true;
      case RecordKind::thread_end:
        close_all_scopes(time);
        if (sequence_ != 0)
          location_.write_record(OTF2_EvtWriter_ThreadEnd, time, get_thread_contingent(),
                                 std::exchange(sequence_, 0));
        return true;
      default:
        return false;
    }
  }

  LocationWriter& location_;
  RegionStack regions_;
  CommunicationWriter communication_;
  std::vector<OpenScope> open_scopes_;
  std::uint32_t sequence_ = 0;  // of the POSIX thread that is running here
  bool paused_ = false;
  bool follows_poll_ = false;  // the last MPI call was a failed poll
  Word blocked_begin_ = 0;     // of the open sleep or blocking call, or 0
  std::uint32_t blocked_node_ = 0;
  std::uint32_t poll_node_ = 0;  // of the last failed poll
  Word blocked_ns_at_init_ = 0;
  std::optional<Word> blocked_ns_at_finalize_;
  Word undecided_sleep_ns_ = 0;  // since a failed poll; a wait if another poll follows
  LockPolling lock_polling_;
  OneSidedPollingDetector one_sided_polling_;
  std::array<std::optional<OTF2_ParameterRef>, model::parameter_names.size()> parameter_refs_;
};

}  // namespace

void write_events(LocationWriter& location, Symbolizer& symbolizer, TrafficFilter* traffic_filter) {
  EventWriter{location, symbolizer, traffic_filter}.write_all_events();
}

}  // namespace kappa::recorder
