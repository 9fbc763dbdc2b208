#include "reports/formats/patch_json.h"

#include <nlohmann/json.hpp>

#include "base/input_error.h"
#include "base/text/plain_text.h"

namespace kappa::reports {

std::string format_patch_json(const std::string& patch, double predicted_gain_s) {
  if (base::to_valid_utf8(patch) != patch) {
    throw base::InputError{
        "the patch changes a line that is not UTF-8, which JSON cannot hold. Use --format diff or "
        "--apply."};
  }
  return nlohmann::json{{"patch", patch}, {"predicted_gain_s", predicted_gain_s}}.dump() + "\n";
}

}  // namespace kappa::reports
