// Only files that read or write JSON include this: it is slow to compile.
#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

namespace kappa::base {

using Json = nlohmann::ordered_json;

/// Serialises `value` with indentation and a final newline. The result is ASCII, so no control
/// character reaches a terminal.
std::string format_json(const Json& value);
/// Like `format_json`, but on one line and without a newline.
std::string format_json_line(const Json& value);

/// Converts `value` to JSON, or to null if it is empty.
template <class Value>
Json to_json_or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

/// Returns a JSON array of `convert(item)` for each of `items`.
template <class Items, class Convert>
Json to_json_array(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

}  // namespace kappa::base
