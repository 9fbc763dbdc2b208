#include "analysis/matching/recording_intervals.h"

#include <algorithm>

namespace kappa::analysis {

RecordingIntervals::RecordingIntervals(const model::Trace& trace) {
  // Kappa's recorder needs no intervals: it omits an operation on all ranks if any would miss it.
  if (trace.notes.get_count(model::TraceAnomaly::measurement_off) == 0 || trace.creator == "Kappa")
    return;
  struct Resumption {
    std::uint32_t rank;
    model::Ticks time;
  };
  std::vector<std::vector<Resumption>> resumptions_by_rank(trace.ranks.size());
  model::for_each_rank(trace, [&](std::uint32_t rank) {
    const model::Timeline& timeline = trace.locations[trace.ranks[rank].first_location].timeline;
    for (model::Step step = 1; step + 1 < timeline.size(); ++step) {
      if (trace.get_region(timeline.get_path(step - 1)).role == model::Role::unrecorded) {
        resumptions_by_rank[rank].push_back({rank, timeline.get_time(step)});
      }
    }
  });
  for (const Resumption& resumption : trace.process_group.gather_parts(resumptions_by_rank)) {
    resume_times_.resize(trace.ranks.size());
    resume_times_[resumption.rank].push_back(resumption.time);
  }
}

std::uint32_t RecordingIntervals::get_interval_index(std::uint32_t rank,
                                                     model::Ticks timestamp) const {
  return empty() ? 0
                 : std::ranges::upper_bound(resume_times_[rank], timestamp) -
                       resume_times_[rank].begin();
}

model::Ticks RecordingIntervals::get_last_resume_time(std::uint32_t rank,
                                                      model::Ticks timestamp) const {
  const std::uint32_t resume_count = get_interval_index(rank, timestamp);
  return resume_count == 0 ? no_resume_time : resume_times_[rank][resume_count - 1];
}

}  // namespace kappa::analysis
