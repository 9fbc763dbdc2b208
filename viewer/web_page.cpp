#include "viewer/web_page.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <fstream>
#include <iterator>

#include "base/input_error.h"

namespace kappa::viewer {

namespace {

std::string read_asset(const std::filesystem::path& file) {
  std::ifstream stream{file, std::ios::binary};
  if (!stream) {
    throw base::InputError{fmt::format(
        "{} is missing: this Kappa was built without esbuild or D3, so it has no web pages. Copy "
        "viewer.js and viewer.css there from another build of this version, or see docs/start.md.",
        file.string())};
  }
  return {std::istreambuf_iterator<char>{stream}, {}};
}

}  // namespace

WebPage::WebPage(const std::filesystem::path& directory)
    : script_{read_asset(directory / "viewer.js")}, style_{read_asset(directory / "viewer.css")} {}

// In JSON, '<' occurs only inside strings. Escaping it keeps `data` from closing its script
// element.
std::string WebPage::render_html(std::string_view data) const {
  return fmt::format(
      R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Kappa</title>
<style>{}</style>
</head>
<body>
<noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="data">{}</script>
<script>{}</script>
</body>
</html>
)",
      style_, absl::StrReplaceAll({data.data(), data.size()}, {{"<", "\\u003c"}}), script_);
}

}  // namespace kappa::viewer
