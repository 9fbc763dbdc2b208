// The format is that of "Paraver: Tracefile Description" (Barcelona Supercomputing Center).
#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <queue>
#include <tuple>

#include "base/text/plain_text.h"
#include "exporters/exports.h"

namespace kappa::exporters {

namespace {

constexpr int region_event = 60000019;  // "user function" in Paraver's standard views
constexpr int wait_event = 90000001;
constexpr int first_counter_event = 91000000;

// Paraver's standard states, by number.
constexpr std::array state_names{"Idle",
                                 "Running",
                                 "Not created",
                                 "Waiting a message",
                                 "Blocking Send",
                                 "Synchronization",
                                 "Test/Probe",
                                 "Scheduling and Fork/Join",
                                 "Wait/WaitAll",
                                 "Blocked",
                                 "Immediate Send",
                                 "Immediate Receive",
                                 "I/O",
                                 "Group Communication",
                                 "Tracing Disabled",
                                 "Others",
                                 "Send Receive"};

int to_paraver_state(model::Role role) {
  using enum model::Role;
  constexpr std::pair<model::Role, int> states[] = {
      {omp_idle, 0},      {mpi_receive, 3},   {mpi_send, 4},     {mpi_local_send, 4},
      {mpi_test, 6},      {mpi_probe, 6},     {mpi_iprobe, 6},   {omp_task_create, 7},
      {mpi_wait, 8},      {mpi_start, 10},    {unrecorded, 14},  {mpi_collective, 13},
      {mpi_creation, 13}, {mpi_sendrecv, 16}, {measurement, 15}, {mpi_start_collective, 13},
      {mpi_other, 15},    {mpi_init, 15},     {mpi_finalize, 15}};
  for (const auto& [mapped_role, number] : states) {
    if (mapped_role == role) return number;
  }
  if (model::is_io(role)) return 12;
  return timeline::get_category_name(role) == "user" || role == tasks ? 1 : 5;
}

/// Merges the records of all locations by time. At equal times the format requires messages first,
/// then events, then states.
class RecordWriter {
 public:
  RecordWriter(const timeline::Run& run, const Sink& sink)
      : run_{run}, trace_{run.trace}, sink_{sink} {}

  void write_records() {
    for (std::size_t location_index = 0; location_index < trace_.locations.size();
         ++location_index) {
      const auto location = base::to_id<model::LocationId>(location_index);
      steps_.push_back(run_.get_focused_steps(location));
      schedule_cursor({0, Stream::messages, location, 0, 0});
      schedule_cursor({0, Stream::waits, location, 0, 0});
      schedule_cursor({0, Stream::regions, location, 0, steps_[location].first});
      schedule_cursor({0, Stream::states, location, 0, steps_[location].first});
      for (const auto& [counter, readings] : trace_.locations[location].counters) {
        schedule_cursor({0, Stream::readings, location, counter, 0});
      }
    }
    while (!queue_.empty()) {
      Cursor cursor = queue_.top();
      queue_.pop();
      write_record(cursor);
      ++cursor.row;
      schedule_cursor(cursor);
      if (text_.size() > (1U << 16)) flush_buffer();
    }
    flush_buffer();
  }

 private:
  enum class Stream : char { messages, waits, regions, readings, states };
  struct Cursor {
    std::int64_t time;
    Stream stream;
    model::LocationId location;
    std::uint32_t counter;
    std::size_t row;  // a wait has two rows: its begin and its end

    auto operator<=>(const Cursor&) const = default;
  };

  std::int64_t to_output_time(model::Ticks timestamp) const {
    return run_.to_nanoseconds(std::clamp(timestamp, run_.focus.begin, run_.focus.end));
  }

  /// Advances `cursor` to the next row that has a record, and returns that record's timestamp.
  std::optional<model::Ticks> seek_next_record(Cursor& cursor) const {
    const model::Location& location = trace_.locations[cursor.location];
    const auto [first, last] = steps_[cursor.location];
    std::size_t& row = cursor.row;
    switch (cursor.stream) {
      case Stream::messages:
        for (; row < location.links.size(); ++row) {
          if (location.get_envelope(location.links[row]).kind != model::LinkKind::send) continue;
          const auto message = run_.find_message(cursor.location, row);
          if (message && message->post_step >= first && message->post_step < last) {
            return location.timeline.get_time(message->post_step);
          }
        }
        return std::nullopt;
      case Stream::waits:
        for (; row < 2 * run_.waits[cursor.location].size(); ++row) {
          const timeline::TimeSpan span = run_.get_wait_span(cursor.location, row / 2);
          if (run_.is_in_focus(span)) return row % 2 == 0 ? span.begin : span.end;
        }
        return std::nullopt;
      case Stream::readings:
        for (const auto& counter_readings = location.counters.at(cursor.counter);
             row < counter_readings.size(); ++row) {
          if (run_.is_in_focus({counter_readings[row].time, counter_readings[row].time}))
            return counter_readings[row].time;
        }
        return std::nullopt;
      case Stream::states:
        while (row < last && location.timeline.get_duration(row) == 0) ++row;
        return row < last ? std::optional{location.timeline.get_time(row)} : std::nullopt;
      case Stream::regions:
        return first < last && row <= last ? std::optional{location.timeline.get_time(row)}
                                           : std::nullopt;
    }
    return std::nullopt;
  }

  void schedule_cursor(Cursor cursor) {
    if (const std::optional<model::Ticks> timestamp = seek_next_record(cursor)) {
      cursor.time = to_output_time(*timestamp);
      queue_.push(cursor);
    }
  }

  /// Appends each of `numbers` after a colon.
  void append_fields(auto... numbers) {
    (fmt::format_to(fmt::appender(text_), FMT_COMPILE(":{}"), numbers), ...);
  }

  /// Appends the CPU (0 for unknown) and the 1-based application, task and thread of location `id`.
  void append_thread_fields(model::LocationId id) {
    const std::uint32_t rank = trace_.locations[id].rank;
    append_fields(0, 1, rank + 1,
                  base::to_index(id) - base::to_index(trace_.ranks[rank].first_location) + 1);
  }

  void write_record(const Cursor& cursor) {
    const model::Location& location = trace_.locations[cursor.location];
    const std::size_t row = cursor.row;
    text_.push_back(cursor.stream == Stream::messages ? '3'
                    : cursor.stream == Stream::states ? '1'
                                                      : '2');
    append_thread_fields(cursor.location);
    append_fields(cursor.time);
    if (cursor.stream == Stream::messages) {
      const timeline::Run::Message message = *run_.find_message(cursor.location, row);
      const model::Timeline& receiver = trace_.locations[message.receiver].timeline;
      append_fields(cursor.time);
      append_thread_fields(message.receiver);
      append_fields(to_output_time(receiver.get_time(message.completion_step)),
                    to_output_time(receiver.get_time(message.completion_step + 1)), message.bytes,
                    message.tag);
    } else if (cursor.stream == Stream::waits) {
      append_fields(wait_event, row % 2 == 0
                                    ? base::to_index(run_.waits[cursor.location][row / 2].kind) + 1
                                    : 0);
    } else if (cursor.stream == Stream::readings) {
      append_fields(first_counter_event + cursor.counter, get_counter_value(location, cursor));
    } else if (const model::CallPathId path = location.timeline.get_path(row);
               cursor.stream == Stream::states) {
      append_fields(
          to_output_time(location.timeline.get_time(row + 1)),
          path == model::root_call_path ? 0 : to_paraver_state(trace_.get_region(path).role));
    } else {
      const bool is_end = path == model::root_call_path || row == steps_[cursor.location].second;
      append_fields(region_event, is_end ? 0 : base::to_index(trace_.paths[path].region) + 1);
    }
    text_.push_back('\n');
  }

  /// For an accumulating counter, Paraver expects the increase since the previous reading.
  std::int64_t get_counter_value(const model::Location& location, const Cursor& cursor) const {
    const base::Column<model::CounterReading>& counter_readings =
        location.counters.at(cursor.counter);
    const double value = counter_readings[cursor.row].value;
    if (!trace_.counters[cursor.counter].is_accumulating) return std::llround(value);
    return cursor.row == 0 ? 0 : std::llround(value - counter_readings[cursor.row - 1].value);
  }

  void flush_buffer() {
    sink_({text_.data(), text_.size()});
    text_.clear();
  }

  const timeline::Run& run_;
  const model::Trace& trace_;
  const Sink& sink_;
  base::Table<model::LocationId, std::pair<model::Step, model::Step>> steps_;
  std::priority_queue<Cursor, std::vector<Cursor>, std::greater<>> queue_;
  fmt::memory_buffer text_;
};

// The header requires a date, which Kappa does not keep.
std::string format_header(const timeline::Run& run) {
  std::vector<std::string> tasks;
  tasks.reserve(run.trace.ranks.size());
  for (const model::Rank& rank : run.trace.ranks) {
    tasks.push_back(fmt::format("{}:0", std::max(1U, rank.location_count)));
  }
  return fmt::format("#Paraver (01/01/1970 at 00:00):{}_ns:0:1:{}({})\n",
                     run.to_nanoseconds(run.focus.end), tasks.size(), fmt::join(tasks, ","));
}

void write_names(const model::Trace& trace, const Sink& pcf) {
  pcf("DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\n\n\n"
      "DEFAULT_SEMANTIC\n\nTHREAD_FUNC State As Is\n\n\nSTATES\n");
  for (std::size_t name_index = 0; name_index < state_names.size(); ++name_index) {
    pcf(fmt::format("{} {}\n", name_index, state_names[name_index]));
  }
  pcf(fmt::format("\n\nEVENT_TYPE\n0 {} Innermost region\nVALUES\n0 End\n", region_event));
  for (std::size_t name_index = 0; name_index < trace.regions.size(); ++name_index) {
    const std::string& name = trace.regions[base::to_id<model::RegionId>(name_index)].name;
    pcf(fmt::format("{} {}\n", name_index + 1,
                    name.empty() ? "(no name)" : base::to_printable(name)));
  }
  pcf(fmt::format("\n\nEVENT_TYPE\n0 {} Wait state\nVALUES\n0 End\n", wait_event));
  for (std::size_t name_index = 0; name_index < analysis::wait_kind_names.size(); ++name_index) {
    pcf(fmt::format("{} {}\n", name_index + 1, analysis::wait_kind_names[name_index]));
  }
  for (std::size_t name_index = 0; name_index < trace.counters.size(); ++name_index) {
    pcf(fmt::format("\n\nEVENT_TYPE\n7 {} {}\n", first_counter_event + name_index,
                    base::to_printable(trace.counters[name_index].name)));
  }
  pcf("\n");
}

void write_rows(const timeline::Run& run, const Sink& row) {
  const std::vector<model::Rank>& ranks = run.trace.ranks;
  std::size_t thread_count = 0;
  row(fmt::format("LEVEL TASK SIZE {}\n", ranks.size()));
  for (std::size_t entry_index = 0; entry_index < ranks.size(); ++entry_index) {
    row(fmt::format("rank {}\n", entry_index));
    thread_count += std::max(1U, ranks[entry_index].location_count);
  }
  row(fmt::format("\nLEVEL THREAD SIZE {}\n", thread_count));
  for (const model::Rank& rank : ranks) {
    if (rank.location_count == 0) row("(not recorded)\n");
    for (std::size_t entry_index = 0; entry_index < rank.location_count; ++entry_index) {
      row(base::to_printable(run.format_location(
              base::to_id<model::LocationId>(base::to_index(rank.first_location) + entry_index))) +
          "\n");
    }
  }
}

}  // namespace

void export_paraver(const timeline::Run& run, const Sink& prv, const Sink& pcf, const Sink& row) {
  prv(format_header(run));
  RecordWriter{run, prv}.write_records();
  write_names(run.trace, pcf);
  write_rows(run, row);
}

}  // namespace kappa::exporters
