#include "recorder/preload/openmp/ompt_tools.h"

#include <dlfcn.h>

#include <cstdlib>
#include <ranges>
#include <string>

#include "recorder/preload/next_symbol.h"

namespace kappa::recorder {

// The order is that of the OpenMP standard: the address space, and then OMP_TOOL_LIBRARIES.
std::optional<ompt_start_tool_result_t*> start_program_tool(unsigned version, const char* runtime) {
  const DlerrorGuard dlerror_guard;
  const auto start_tool = [&](void* function) -> ompt_start_tool_result_t* {
    using StartTool = ompt_start_tool_result_t*(unsigned, const char*);
    return function != nullptr ? reinterpret_cast<StartTool*>(function)(version, runtime) : nullptr;
  };
  // This can be libomp's weak definition, which searches the libraries after libomp.
  if (ompt_start_tool_result_t* tool = start_tool(find_next_symbol("ompt_start_tool"))) return tool;
  // libomp's own search ends with Archer, without which ThreadSanitizer reports false races.
  if (dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr) return nullptr;

  const char* libraries = std::getenv("OMP_TOOL_LIBRARIES");
  for (const auto path :
       std::views::split(std::string_view{libraries != nullptr ? libraries : ""}, ':')) {
    void* library =
        path.empty() ? nullptr : dlopen(std::string{std::string_view{path}}.c_str(), RTLD_LAZY);
    if (library == nullptr) continue;
    if (ompt_start_tool_result_t* tool = start_tool(dlsym(library, "ompt_start_tool"))) return tool;
    dlclose(library);
  }
  return std::nullopt;
}

}  // namespace kappa::recorder
