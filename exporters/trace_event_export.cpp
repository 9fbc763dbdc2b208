#include <fmt/compile.h>

#include <cmath>

#include "base/text/json.h"
#include "base/text/plain_text.h"
#include "exporters/exports.h"
#include "exporters/slices.h"

namespace kappa::exporters {

namespace {

class TraceEventWriter final : public SliceWriter {
 public:
  TraceEventWriter(const timeline::Run& run, const Sink& sink) : run_{run}, sink_{sink} {
    for (std::size_t name_index = 0; name_index < count_slice_names(run.trace); ++name_index) {
      names_.push_back(R"(,"name":)" +
                       base::format_json_line(get_slice_name(run.trace, name_index)));
    }
    sink_(R"({"displayTimeUnit":"ns","traceEvents":[)");
  }

  void begin_track(model::LocationId id) override {
    const std::uint32_t rank = run_.trace.locations[id].rank;
    label_ = base::to_printable(run_.format_location(id));
    track_fields_ = fmt::format(R"("pid":{},"tid":{})", rank + 1,
                                run_.trace.ranks.size() + base::to_index(id) + 1);
    if (id == run_.trace.ranks[rank].first_location) {
      add_event('M', 0, fmt::format(R"(,"name":"process_name","args":{{"name":"rank {}"}})", rank));
    }
    add_event('M', 0,
              fmt::format(R"(,"name":"thread_name","args":{{"name":{}}})",
                          base::format_json_line(label_)));
  }

  void begin_slice(std::int64_t time, std::size_t name, std::span<const FlowEnd> flows) override {
    add_event('B', time, names_[name]);
    for (const FlowEnd& flow : flows) {
      add_event(flow.is_start ? 's' : 'f', time,
                fmt::format(FMT_COMPILE(R"(,"name":"message","cat":"message","id":{},"bp":"e")"),
                            flow.id));
    }
  }

  void end_slice(std::int64_t time) override { add_event('E', time, ""); }

  void add_counter_reading(std::int64_t time, std::uint32_t counter, double value) override {
    if (!std::isfinite(value)) return;
    add_event(
        'C', time,
        fmt::format(R"(,"name":{},"args":{{"value":{}}})",
                    base::format_json_line(base::to_printable(run_.trace.counters[counter].name) +
                                           ", " + label_),
                    value));
  }

  void finish_document() {
    sink_({text_.data(), text_.size()});
    sink_("\n]}\n");
  }

 private:
  void add_event(char phase, std::int64_t time, std::string_view fields) {
    fmt::format_to(fmt::appender(text_), FMT_COMPILE("{}\n{{\"ph\":\"{}\",{},\"ts\":{}.{:03}{}}}"),
                   std::exchange(separator_, ","), phase, track_fields_, time / 1000, time % 1000,
                   fields);
    if (text_.size() < (1U << 16)) return;
    sink_({text_.data(), text_.size()});
    text_.clear();
  }

  const timeline::Run& run_;
  const Sink& sink_;
  std::vector<std::string> names_;
  std::string label_;
  std::string track_fields_;
  std::string_view separator_;
  fmt::memory_buffer text_;
};

}  // namespace

void export_trace_events(const timeline::Run& run, const Sink& sink) {
  TraceEventWriter writer{run, sink};
  write_slices(run, writer);
  writer.finish_document();
}

}  // namespace kappa::exporters
