#include "source-mapper/frontend/parser.h"

#include <dlfcn.h>

namespace kappa::source_mapper {

std::filesystem::path get_module_path(const std::string& name) {
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  return prefix / "lib/kappa" / name;
}

const Parser* load_parser(std::string& error_message) {
  if (KAPPA_WITH_CLANG == 0) {
    error_message = "this Kappa was built with KAPPA_WITH_CLANG=OFF";
    return nullptr;
  }
  // The module stays loaded: the program that it built outlives any one parse.
  void* module = dlopen(get_module_path("libkappa-clang.so").c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "kappa_parser");
  if (entry == nullptr) error_message = dlerror();
  return static_cast<const Parser*>(entry);
}

}  // namespace kappa::source_mapper
