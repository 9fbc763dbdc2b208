#include "viewer/distributed_server.h"

#include <mutex>

#include "base/input_error.h"

namespace kappa::viewer {

namespace {

struct Request {
  std::string path;
  Query query;
};

/// Returns the `local_request` of rank 0 on every process. Collective.
Request broadcast_request(const base::ProcessGroup& group, const Request& local_request) {
  base::Bytes batch;
  if (group.get_rank() == 0) {
    base::pack_records(batch, local_request.path);
    for (const auto& [name, value] : local_request.query) {
      base::pack_records(batch, name);
      base::pack_records(batch, value);
    }
  }
  const base::Bytes received = group.gather_batches(batch).front();
  std::string_view unread = received;
  Request request{base::unpack_records<std::string>(unread)};
  while (!unread.empty()) {
    std::string& value = request.query[base::unpack_records<std::string>(unread)];
    value = base::unpack_records<std::string>(unread);
  }
  return request;
}

[[noreturn]] void run_worker_loop(const base::ProcessGroup& group,
                                  const std::map<std::string, RequestHandler>& handlers) {
  for (;;) {
    const Request request = broadcast_request(group, {});
    try {
      handlers.at(request.path)(request.query);
    } catch (const base::InputError&) {
      continue;  // rank 0 gets the same error, and sends it to the browser
    }
  }
}

}  // namespace

void serve_distributed(const base::ProcessGroup& group, const std::string& page,
                       const std::map<std::string, RequestHandler>& handlers, unsigned port) {
  if (group.is_single_process()) return serve_page(page, handlers, port);
  if (group.get_rank() != 0) run_worker_loop(group, handlers);
  std::mutex request_mutex;
  std::map<std::string, RequestHandler> broadcasting_handlers;
  for (const auto& entry : handlers) {
    broadcasting_handlers[entry.first] = [&](const Query& query) {
      const std::lock_guard lock{request_mutex};
      return entry.second(broadcast_request(group, {entry.first, query}).query);
    };
  }
  serve_page(page, broadcasting_handlers, port);
}

}  // namespace kappa::viewer
