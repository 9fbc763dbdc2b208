#include "exporters/slices.h"

#include <algorithm>
#include <map>

#include "base/text/plain_text.h"

namespace kappa::exporters {

namespace {

class LocationSliceEmitter {
 public:
  LocationSliceEmitter(const timeline::Run& run, model::LocationId id, SliceWriter& writer)
      : run_{run}, paths_{run.trace.paths}, id_{id}, writer_{writer} {}

  void write_location() {
    const auto [first, last] = run_.get_focused_steps(id_);
    for (model::Step step = first; step < last; ++step) {
      move_to_path(location_.timeline.get_path(step), location_.timeline.is_entry(step),
                   get_step_time(step));
      collect_flows(step);
      write_flows(step, true, get_step_time(step));
      write_waits(step);
      write_flows(step, false, get_step_time(step + 1));
    }
    if (first < last) move_to_path(model::root_call_path, false, get_step_time(last));
    for (const auto& [counter, readings] : location_.counters) {
      for (const model::CounterReading& reading : readings) {
        if (!run_.is_in_focus({reading.time, reading.time})) continue;
        writer_.add_counter_reading(run_.to_nanoseconds(reading.time), counter, reading.value);
      }
    }
  }

 private:
  std::int64_t get_step_time(model::Step step) const {
    return run_.to_nanoseconds(
        std::clamp(location_.timeline.get_time(step), run_.focus.begin, run_.focus.end));
  }

  void move_to_path(model::CallPathId target, bool is_new_visit, std::int64_t now) {
    entered_paths_.clear();
    model::CallPathId common_ancestor = target;
    const auto ascend_one_level = [&] {
      entered_paths_.push_back(common_ancestor);
      common_ancestor = paths_[common_ancestor].parent;
    };
    if (is_new_visit && target != model::root_call_path) ascend_one_level();
    while (open_path_ != common_ancestor) {
      if (paths_[common_ancestor].depth > paths_[open_path_].depth) {
        ascend_one_level();
      } else {
        writer_.end_slice(now);
        open_path_ = paths_[open_path_].parent;
      }
    }
    std::for_each(entered_paths_.rbegin(), entered_paths_.rend(), [&](model::CallPathId path) {
      writer_.begin_slice(now, base::to_index(paths_[path].region), {});
    });
    open_path_ = target;
  }

  bool is_step_in_focus(model::LocationId location, model::Step step) const {
    const model::Timeline& timeline = run_.trace.locations[location].timeline;
    return timeline.get_time(step) >= run_.focus.begin &&
           timeline.get_time(step + 1) <= run_.focus.end;
  }

  /// Adds to `flows_` the messages whose links begin by `step`. A receive may complete much later.
  void collect_flows(model::Step step) {
    const base::Column<model::Link>& links = location_.links;
    for (; next_link_index_ < links.size(); ++next_link_index_) {
      const model::Step anchor_step = links[next_link_index_].get_first_step();
      if (anchor_step > step && anchor_step != base::none<model::Step>) break;
      const std::optional<timeline::Run::Message> message =
          run_.find_message(id_, next_link_index_);
      if (!message || !is_step_in_focus(message->sender, message->post_step) ||
          !is_step_in_focus(message->receiver, message->completion_step)) {
        continue;
      }
      const bool is_start =
          location_.get_envelope(links[next_link_index_]).kind == model::LinkKind::send;
      const std::uint64_t id = message->send_link_index * run_.trace.locations.size() +
                               base::to_index(message->sender) + 1;
      flows_[{is_start ? message->post_step : message->completion_step, is_start}].push_back(
          {id, is_start});
    }
  }

  void write_flows(model::Step step, bool is_start, std::int64_t now) {
    const auto flows_it = flows_.find({step, is_start});
    if (flows_it == flows_.end()) return;
    writer_.begin_slice(now, count_slice_names(run_.trace) - (is_start ? 2 : 1), flows_it->second);
    writer_.end_slice(now);
    flows_.erase(flows_it);
  }

  void write_waits(model::Step step) {
    const base::Column<analysis::Wait>& waits = run_.waits[id_];
    for (; next_wait_index_ < waits.size() && waits[next_wait_index_].step <= step;
         ++next_wait_index_) {
      const timeline::TimeSpan span = run_.clip_to_focus(run_.get_wait_span(id_, next_wait_index_));
      if (waits[next_wait_index_].step < step || span.begin == span.end) continue;
      writer_.begin_slice(run_.to_nanoseconds(span.begin),
                          run_.trace.regions.size() + base::to_index(waits[next_wait_index_].kind),
                          {});
      writer_.end_slice(run_.to_nanoseconds(span.end));
    }
  }

  const timeline::Run& run_;
  const model::CallTree& paths_;
  model::LocationId id_;
  const model::Location& location_ = run_.trace.locations[id_];
  SliceWriter& writer_;
  model::CallPathId open_path_ = model::root_call_path;
  std::vector<model::CallPathId> entered_paths_;
  std::size_t next_link_index_ = 0;
  std::size_t next_wait_index_ = 0;
  std::map<std::pair<model::Step, bool>, std::vector<FlowEnd>> flows_;
};

}  // namespace

std::size_t count_slice_names(const model::Trace& trace) {
  return trace.regions.size() + analysis::wait_kind_names.size() + 2;
}

std::string get_slice_name(const model::Trace& trace, std::size_t name) {
  if (name < trace.regions.size())
    return base::to_printable(trace.regions[base::to_id<model::RegionId>(name)].name);
  const std::size_t kind = name - trace.regions.size();
  if (kind < analysis::wait_kind_names.size())
    return "wait: " + std::string{analysis::wait_kind_names[kind]};
  return kind == analysis::wait_kind_names.size() ? "sent" : "received";
}

void write_slices(const timeline::Run& run, SliceWriter& writer) {
  for (std::size_t location_index = 0; location_index < run.trace.locations.size();
       ++location_index) {
    writer.begin_track(base::to_id<model::LocationId>(location_index));
    LocationSliceEmitter{run, base::to_id<model::LocationId>(location_index), writer}
        .write_location();
  }
}

}  // namespace kappa::exporters
