#include "base/text/json.h"
#include "recorder/live/live_sample.h"

namespace kappa::recorder {
namespace {

void add_members(base::Json::object_t& /*members*/) {}
template <class Value, class... Rest>
void add_members(base::Json::object_t& members, const char* key, Value&& value, Rest&&... rest) {
  members.emplace_back(key, std::forward<Value>(value));
  add_members(members, std::forward<Rest>(rest)...);
}

/// Builds an object from alternating keys and values. An initializer list would first build an
/// array for each pair, at twice the cost.
template <class... KeysAndValues>
base::Json make_object(KeysAndValues&&... keys_and_values) {
  base::Json::object_t members;
  members.reserve(sizeof...(keys_and_values) / 2);
  add_members(members, std::forward<KeysAndValues>(keys_and_values)...);
  return members;
}

}  // namespace

std::string format_live_json(const LiveSample& sample) {
  const auto frame_to_json = [&sample](const LiveFrame& frame) {
    base::Json counters = base::Json::object();
    for (std::size_t index = 0; index < frame.counts.size(); ++index) {
      counters[sample.counters[index]] = frame.counts[index];
    }
    return make_object("name", frame.name,                                               //
                       "file", frame.line != 0 ? base::Json(frame.file) : base::Json(),  //
                       "line", frame.line != 0 ? base::Json(frame.line) : base::Json(),  //
                       "calls", frame.calls,                                             //
                       "inclusive_s", frame.inclusive_s,                                 //
                       "exclusive_s", frame.exclusive_s,                                 //
                       "counters", std::move(counters));
  };
  const auto location_to_json = [&](const LiveLocation& location) {
    return make_object("rank", location.rank,                //
                       "thread", location.thread,            //
                       "host", location.host,                //
                       "state", location.state,              //
                       "in_call_s", location.in_call_s,      //
                       "mpi_share", location.mpi_share,      //
                       "waiting_for", location.waiting_for,  //
                       "stack", base::to_json_array(location.stack, frame_to_json));
  };
  return base::format_json_line(
      make_object("elapsed_s", sample.elapsed_s,  //
                  "ranks", sample.ranks,          //
                  "paused", sample.paused,        //
                  "deadlocks", sample.deadlocks,  //
                  "stuck", sample.stuck,          //
                  "locations", base::to_json_array(sample.locations, location_to_json)));
}

}  // namespace kappa::recorder
