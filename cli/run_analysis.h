// Runs the pipeline in the process's MPI session.
#pragma once

#include <functional>
#include <memory>

#include "cli/mpi_session.h"
#include "pipeline/pipeline.h"
#include "viewer/web_page.h"

namespace kappa::cli {

/// Calls `analyze_trace`, and then `collective_work`, on every process of `session`. Returns only
/// on rank 0, so whatever needs predictions or the tables of all ranks belongs in
/// `collective_work`.
std::unique_ptr<pipeline::Analysis> run_analysis(
    MpiSession& session, const pipeline::AnalysisOptions& options,
    const std::function<void(pipeline::Analysis&)>& collective_work = {});

/// Like `run_analysis`, but passes `collective_work` the report and the process's timelines.
std::unique_ptr<pipeline::Analysis> analyze_with_timelines(
    MpiSession& session, pipeline::AnalysisOptions options,
    const std::function<void(reports::Report&, const timeline::Run&)>& collective_work);

/// Loads the viewer's script and style sheet. Throws InputError if this build has none.
viewer::WebPage load_web_page();

}  // namespace kappa::cli
