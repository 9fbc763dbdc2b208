#pragma once

#include <functional>
#include <map>
#include <string>

namespace kappa::viewer {

using Query = std::map<std::string, std::string>;
/// Returns the JSON response to a query, or throws InputError. It is called from several threads.
using RequestHandler = std::function<std::string(const Query&)>;

/// Prints a URL, then serves `page` at / and each of `handlers` at its path until the process ends.
/// It listens on loopback only, rejects requests without the URL's token, and opens no file. `port`
/// 0 selects any free port.
void serve_page(const std::string& page, const std::map<std::string, RequestHandler>& handlers,
                unsigned port);

}  // namespace kappa::viewer
