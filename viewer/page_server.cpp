// The only file that includes cpp-httplib.
#include "viewer/page_server.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <httplib.h>
#include <sys/random.h>

#include "base/input_error.h"

namespace kappa::viewer {

namespace {

constexpr const char* loopback = "127.0.0.1";

std::string generate_token() {
  std::string bytes(16, '\0');
  if (getentropy(bytes.data(), bytes.size()) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot make a token"};
  }
  return absl::BytesToHexString(bytes);
}

/// Compares in constant time, so that timing does not reveal the token.
bool is_token(const std::string& candidate, const std::string& token) {
  if (candidate.size() != token.size()) return false;
  unsigned difference = 0;
  for (std::size_t offset = 0; offset < token.size(); ++offset)
    difference |= candidate[offset] ^ token[offset];
  return difference == 0;
}

// Uses a content provider, since cpp-httplib compresses a body that is set whole, which takes
// longer than sending it.
void send_response(httplib::Response& response, std::string text, const char* type) {
  const std::size_t size = text.size();
  response.set_content_provider(
      size, type,
      [text = std::move(text)](std::size_t offset, std::size_t length, httplib::DataSink& sink) {
        return offset < text.size() &&
               sink.write(text.data() + offset, std::min(length, text.size() - offset));
      });
}

void send_error(httplib::Response& response, int status, const std::string& reason) {
  response.status = status;
  response.set_content(reason + "\n", "text/plain; charset=utf-8");
}

}  // namespace

void serve_page(const std::string& page, const std::map<std::string, RequestHandler>& handlers,
                unsigned port) {
  const std::string token = generate_token();
  httplib::Server server;
  server.set_tcp_nodelay(true);
  server.set_keep_alive_max_count(1000);
  server.set_payload_max_length(0);
  // By default the library lets another program share the port.
  server.set_socket_options([](socket_t socket) {
    const int enabled = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled);
  });
  server.set_default_headers(
      {{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
  server.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    const auto handler = handlers.find(request.path);
    if (!is_token(request.get_param_value("token"), token)) {
      send_error(response, 403, "Open the whole address that kappa view printed, with its token.");
    } else if (request.path == "/") {
      send_response(response, page, "text/html; charset=utf-8");
    } else if (handler == handlers.end()) {
      send_error(response, 404, "There is no such page.");
    } else {
      try {
        send_response(response, handler->second({request.params.begin(), request.params.end()}),
                      "application/json");
      } catch (const base::InputError& error) {
        send_error(response, 400, error.what());
      }
    }
    return httplib::Server::HandlerResponse::Handled;
  });

  int bound_port = static_cast<int>(port);
  if (port == 0) {
    bound_port = server.bind_to_any_port(loopback);
  } else if (port > 65535 || !server.bind_to_port(loopback, bound_port)) {
    bound_port = -1;
  }
  if (bound_port < 0) {
    throw base::InputError{
        fmt::format("cannot listen on port {}. Choose another with --port.", port)};
  }
  fmt::print("http://{}:{}/?token={}\n", loopback, bound_port, token);
  std::fflush(stdout);
  fmt::print(stderr,
             "Open that address in a browser; Ctrl-C stops the server.\n"
             "From another machine, first run: ssh -L {0}:{1}:{0} THIS_HOST\n",
             bound_port, loopback);
  server.listen_after_bind();
}

}  // namespace kappa::viewer
