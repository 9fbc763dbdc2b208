#include "base/temporary_directory.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/input_error.h"

namespace kappa::base {

namespace fs = std::filesystem;

TemporaryDirectory::TemporaryDirectory() {
  const char* parent = std::getenv("TMPDIR");
  std::string name = fs::path{parent != nullptr && *parent != 0 ? parent : "/tmp"} / "kappa-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw InputError{fmt::format("cannot create {}: {}. Set TMPDIR to a writable directory.", name,
                                 std::strerror(errno))};
  }
  path_ = fs::canonical(name);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace kappa::base
