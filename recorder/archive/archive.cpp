#include "recorder/archive/archive.h"

#include <fmt/format.h>
#include <otf2/OTF2_Pthread_Locks.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <cstdlib>
#include <ranges>
#include <thread>
#include <utility>

#include "base/input_error.h"
#include "model/sleep_markers.h"
#include "recorder/archive/coverage_gaps.h"
#include "recorder/archive/eager_limits.h"
#include "recorder/archive/location_events.h"

namespace kappa::recorder {
namespace {

constexpr std::size_t event_chunk_bytes = std::size_t{1} << 20;

/// Captures the first error that libotf2 reports during its lifetime, and suppresses the message.
class Otf2ErrorCapture {
 public:
  Otf2ErrorCapture() : previous_callback_{OTF2_Error_RegisterCallback(capture_error, this)} {}
  Otf2ErrorCapture(const Otf2ErrorCapture&) = delete;
  ~Otf2ErrorCapture() { OTF2_Error_RegisterCallback(previous_callback_, nullptr); }

  bool has_error() const { return code_ != OTF2_SUCCESS; }
  void throw_if_failed(const std::filesystem::path& directory) const {
    if (has_error()) {
      throw base::InputError{fmt::format("cannot write the trace in {}: {}", directory.string(),
                                         OTF2_Error_GetDescription(code_))};
    }
  }

 private:
  static OTF2_ErrorCode capture_error(void* self, const char* /*file*/, std::uint64_t /*line*/,
                                      const char* /*function*/, OTF2_ErrorCode code,
                                      const char* /*format*/, va_list /*values*/) {
    OTF2_ErrorCode none = OTF2_SUCCESS;
    if (code > OTF2_SUCCESS)
      static_cast<Otf2ErrorCapture*>(self)->code_.compare_exchange_strong(none, code);
    return code;
  }

  std::atomic<OTF2_ErrorCode> code_ = OTF2_SUCCESS;
  OTF2_ErrorCallback previous_callback_;
};

// Each writer has one chunk. libotf2 flushes it when the allocation of a second fails.
void* allocate_chunk(void* /*user*/, OTF2_FileType /*type*/, OTF2_LocationRef /*location*/,
                     void** chunk, std::uint64_t size) {
  return *chunk != nullptr ? nullptr : *chunk = std::malloc(size);
}
void free_chunk(void* /*user*/, OTF2_FileType /*type*/, OTF2_LocationRef /*location*/, void** chunk,
                bool /*last*/) {
  std::free(std::exchange(*chunk, nullptr));
}
OTF2_FlushType request_flush(void* /*user*/, OTF2_FileType /*type*/, OTF2_LocationRef /*location*/,
                             void* /*caller*/, bool /*last*/) {
  return OTF2_FLUSH;
}

using Archive = std::unique_ptr<OTF2_Archive, OTF2_ErrorCode (*)(OTF2_Archive*)>;

Archive open_archive(const std::filesystem::path& directory, std::size_t location_count) {
  static constexpr OTF2_FlushCallbacks flush_callbacks{request_flush, nullptr};
  static constexpr OTF2_MemoryCallbacks memory_callbacks{allocate_chunk, free_chunk};
  const std::size_t definition_chunk =
      std::clamp<std::size_t>(10 * location_count, OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MAX);
  Archive archive{
      OTF2_Archive_Open(directory.c_str(), "traces", OTF2_FILEMODE_WRITE, event_chunk_bytes,
                        definition_chunk, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE),
      OTF2_Archive_Close};
  OTF2_Archive_SetFlushCallbacks(archive.get(), &flush_callbacks, nullptr);
  OTF2_Archive_SetMemoryCallbacks(archive.get(), &memory_callbacks, nullptr);
  OTF2_Archive_SetSerialCollectiveCallbacks(archive.get());
  OTF2_Pthread_Archive_SetLockingCallbacks(archive.get(), nullptr);
  OTF2_Archive_SetCreator(archive.get(), "Kappa");
  return archive;
}

LocationSummary write_location(OTF2_Archive* archive, LocationWriter location,
                               Symbolizer& symbolizer, TrafficFilter* traffic_filter) {
  const OTF2_LocationRef id = make_location_id(location.rank, location.thread);
  LocationSummary summary;
  location.writer = OTF2_Archive_GetEvtWriter(archive, id);
  if (location.writer == nullptr) return summary;
  if (!location.process.threads.empty()) write_events(location, symbolizer, traffic_filter);
  summary.blocked_ns = location.blocked_ns;
  OTF2_EvtWriter_GetNumberOfEvents(location.writer, &summary.event_count);
  OTF2_Archive_CloseEvtWriter(archive, location.writer);

  OTF2_DefWriter* local_writer = OTF2_Archive_GetDefWriter(archive, id);
  if (summary.event_count != 0) {
    summary.begin_ns = location.clock.to_global_ns(location.first_ns);
    summary.end_ns = location.clock.to_global_ns(location.last_ns);
    for (const ClockOffset& offset : location.clock.offsets) {
      OTF2_DefWriter_WriteClockOffset(local_writer, offset.steady_ns, offset.offset_ns, 0);
    }
  }
  OTF2_Archive_CloseDefWriter(archive, local_writer);
  return summary;
}

}  // namespace

void write_archive(const Job& job, Symbolizer& symbolizer, const std::filesystem::path& directory,
                   const std::map<std::string, std::string>& properties) {
  std::vector<std::vector<LocationSummary>> summaries;
  std::vector<std::pair<std::size_t, std::size_t>> locations;
  for (const ProcessImage& process : job.processes) {
    summaries.emplace_back(std::max<std::size_t>(1, process.threads.size()));
    for (std::size_t thread = 0; thread < summaries.back().size(); ++thread) {
      locations.emplace_back(summaries.size() - 1, thread);
    }
  }
  const std::vector<HostClock> clocks = compute_host_clocks(job);
  std::vector<std::vector<TrafficFilter>> traffic_filters = compute_traffic_filters(job);
  Definitions definitions{job};

  const Otf2ErrorCapture error;
  Archive archive = open_archive(directory, locations.size());
  OTF2_Archive_OpenEvtFiles(archive.get());
  OTF2_Archive_OpenDefFiles(archive.get());
  error.throw_if_failed(directory);
  {
    std::atomic<std::size_t> next = 0;
    const auto write_locations = [&] {
      for (std::size_t index = 0; (index = next++) < locations.size() && !error.has_error();) {
        const auto [rank, thread] = locations[index];
        const bool has_filter = !traffic_filters.empty() && thread < traffic_filters[rank].size();
        summaries[rank][thread] = write_location(
            archive.get(), {job.processes[rank], rank, thread, clocks[rank], definitions},
            symbolizer, has_filter ? &traffic_filters[rank][thread] : nullptr);
      }
    };
    std::vector<std::jthread> workers(
        std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, locations.size()));
    for (std::jthread& worker : workers) worker = std::jthread{write_locations};
  }
  OTF2_Archive_CloseEvtFiles(archive.get());
  OTF2_Archive_CloseDefFiles(archive.get());
  error.throw_if_failed(directory);

  definitions.write_definitions(OTF2_Archive_GetGlobalDefWriter(archive.get()), summaries);
  for (const char* name : {"MPI_COMMUNICATION", "THREAD_FORK_JOIN_EVENT",
                           "THREAD_CREATE_WAIT_EVENT", "THREAD_LOCK_EVENT"}) {
    OTF2_Archive_SetBoolProperty(archive.get(), fmt::format("OTF2::{}_COMPLETE", name).c_str(),
                                 true, true);
  }
  for (const auto& [name, value] : properties) {
    if (!value.empty()) OTF2_Archive_SetProperty(archive.get(), name.c_str(), value.c_str(), true);
  }
  for (const auto& [name, value] : get_eager_limit_properties(job))
    OTF2_Archive_SetProperty(archive.get(), name.c_str(), value.c_str(), true);
  Word blocked_ns = 0;
  for (const LocationSummary& summary : summaries | std::views::join)
    blocked_ns += summary.blocked_ns;
  OTF2_Archive_SetProperty(archive.get(), model::blocked_time_property,
                           std::to_string(blocked_ns).c_str(), true);
  std::set<std::string> missing_binaries;
  for (const ProcessImage& process : job.processes) {
    missing_binaries.merge(symbolizer.find_missing_binaries(process));
  }
  if (!missing_binaries.empty()) {
    const auto paths = std::ranges::to<std::vector>(missing_binaries);
    OTF2_Archive_SetProperty(archive.get(), "KAPPA::MISSING_BINARIES",
                             join_truncated(paths, ", ").c_str(), true);
  }
  archive.reset();
  error.throw_if_failed(directory);
}

}  // namespace kappa::recorder
