#include <fmt/format.h>
#include <protozero/pbf_writer.hpp>

#include "base/text/plain_text.h"
#include "exporters/exports.h"
#include "exporters/slices.h"

namespace kappa::exporters {

namespace {

using protozero::pbf_writer;

// Field numbers and values from Perfetto's protos/perfetto/trace, by message.
namespace packet {
enum {
  in_trace = 1,
  timestamp = 8,
  sequence = 10,
  event = 11,
  interned = 12,
  flags = 13,
  track = 60
};
enum { state_cleared = 1, needs_state = 2 };
}  // namespace packet
namespace interned {
enum { event_names = 2, iid = 1, name = 2 };
}
namespace descriptor {
enum { uuid = 1, name = 2, process = 3, thread = 4, parent = 5, counter = 8 };
enum { pid = 1, tid = 2, thread_name = 5, process_name = 6 };
}  // namespace descriptor
namespace event {
enum { type = 9, name_iid = 10, track = 11, value = 44, flow = 47, ending_flow = 48 };
enum { slice_begin = 1, slice_end = 2, counter = 4 };
}  // namespace event

class PerfettoWriter final : public SliceWriter {
 public:
  PerfettoWriter(const timeline::Run& run, const Sink& sink)
      : run_{run}, sink_{sink}, last_track_{run.trace.ranks.size()} {
    add_packet([&](pbf_writer& packet) {
      packet.add_uint32(packet::flags, packet::state_cleared);
      pbf_writer names{packet, packet::interned};
      for (std::size_t name_index = 0; name_index < count_slice_names(run.trace); ++name_index) {
        pbf_writer entry{names, interned::event_names};
        entry.add_uint64(interned::iid, name_index + 1);
        entry.add_string(interned::name, get_slice_name(run.trace, name_index));
      }
    });
    for (std::size_t rank = 0; rank < run.trace.ranks.size(); ++rank) {
      add_track(rank + 1, [&](pbf_writer& track) {
        pbf_writer process{track, descriptor::process};
        process.add_uint64(descriptor::pid, rank + 1);
        process.add_string(descriptor::process_name, fmt::format("rank {}", rank));
      });
    }
  }

  void begin_track(model::LocationId location) override {
    location_ = location;
    counter_ = base::none<std::uint32_t>;
    add_track(++last_track_, [&](pbf_writer& track) {
      pbf_writer thread{track, descriptor::thread};
      thread.add_uint64(descriptor::pid, get_process_id());
      thread.add_uint64(descriptor::tid, last_track_);
      thread.add_string(descriptor::thread_name,
                        base::to_printable(run_.format_location(location)));
    });
  }

  void begin_slice(std::int64_t time, std::size_t name, std::span<const FlowEnd> flows) override {
    add_event(time, event::slice_begin, [&](pbf_writer& event) {
      event.add_uint64(event::name_iid, name + 1);
      for (const FlowEnd& flow : flows) {
        event.add_fixed64(flow.is_start ? event::flow : event::ending_flow, flow.id);
      }
    });
  }

  void end_slice(std::int64_t time) override {
    add_event(time, event::slice_end, [](pbf_writer&) {});
  }

  void add_counter_reading(std::int64_t time, std::uint32_t counter, double value) override {
    if (std::exchange(counter_, counter) != counter) {
      add_track(++last_track_, [&](pbf_writer& track) {
        track.add_uint64(descriptor::parent, get_process_id());
        track.add_string(descriptor::name,
                         base::to_printable(run_.trace.counters[counter].name + ", " +
                                            run_.format_location(location_)));
        track.add_message(descriptor::counter, std::string{});
      });
    }
    add_event(time, event::counter,
              [&](pbf_writer& event) { event.add_double(event::value, value); });
  }

  void flush_buffer() {
    sink_(bytes_);
    bytes_.clear();
  }

 private:
  /// Returns the process id of the current location's rank, which is also its track's UUID.
  std::uint64_t get_process_id() const { return run_.trace.locations[location_].rank + 1; }

  void add_packet(const std::function<void(pbf_writer&)>& fill) {
    if (bytes_.size() > (1U << 16)) flush_buffer();
    pbf_writer trace{bytes_};
    pbf_writer packet{trace, packet::in_trace};
    packet.add_uint32(packet::sequence, 1);
    fill(packet);
  }

  void add_track(std::uint64_t uuid, auto fill) {
    add_packet([&](pbf_writer& packet) {
      pbf_writer track{packet, packet::track};
      track.add_uint64(descriptor::uuid, uuid);
      fill(track);
    });
  }

  void add_event(std::int64_t time, int type, auto fill) {
    const auto fill_packet = [&](pbf_writer& packet) {
      packet.add_uint64(packet::timestamp, time);
      packet.add_uint32(packet::flags, packet::needs_state);
      pbf_writer event{packet, packet::event};
      event.add_enum(event::type, type);
      event.add_uint64(event::track, last_track_);
      fill(event);
    };
    add_packet(std::cref(fill_packet));
  }

  const timeline::Run& run_;
  const Sink& sink_;
  std::uint64_t last_track_;
  model::LocationId location_{};
  std::uint32_t counter_ = base::none<std::uint32_t>;
  std::string bytes_;
};

}  // namespace

void export_perfetto(const timeline::Run& run, const Sink& sink) {
  PerfettoWriter writer{run, sink};
  write_slices(run, writer);
  writer.flush_buffer();
}

}  // namespace kappa::exporters
