#pragma once

#include "base/distributed/process_group.h"
#include "viewer/page_server.h"

namespace kappa::viewer {

/// Like `serve_page`, but collective: rank 0 listens and broadcasts each request, and all processes
/// run its handler.
void serve_distributed(const base::ProcessGroup& group, const std::string& page,
                       const std::map<std::string, RequestHandler>& handlers, unsigned port);

}  // namespace kappa::viewer
