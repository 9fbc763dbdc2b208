#include "recorder/archive/gpu_runtimes.h"

#include <gelf.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string_view>

namespace kappa::recorder {
namespace {

constexpr std::string_view runtime_names[] = {"libcuda",          "libcudart", "libamdhip64",
                                              "libhsa-runtime64", "libOpenCL", "libze_loader",
                                              "libsycl"};

/// The prefixes of the libraries that may load a runtime that the program does not use: MPI and its
/// dependencies, and the OpenCL drivers.
constexpr std::string_view system_prefixes[] = {
    "libmpi",          "libopen-", "libmca_",   "mca_",      "libpmix",  "libhwloc",
    "hwloc_",          "libuc",    "libfabric", "libpsm",    "libhcoll", "libgdrapi",
    "libnvidia-",      "libpocl",  "libamdocl", "libigdrcl", "libze_",   "libMesaOpenCL",
    "libRusticlOpenCL"};

std::string get_file_name(const std::string& module) {
  return std::filesystem::path{module}.filename();
}

/// Returns the entry of `runtime_names` that `module` is, or "". Python wheels add a hash to names.
std::string_view get_runtime_name(const std::string& module) {
  const std::string file = get_file_name(module);
  const auto* name = std::ranges::find_if(runtime_names, [&](std::string_view candidate) {
    return file.starts_with(candidate) &&
           file.find_first_of(".-", candidate.size()) == candidate.size();
  });
  return name == std::end(runtime_names) ? "" : *name;
}

bool is_system_module(const std::string& module) {
  const std::string file = get_file_name(module);
  return std::ranges::any_of(system_prefixes,
                             [&](std::string_view prefix) { return file.starts_with(prefix); });
}

/// Returns those of `runtimes` whose file name is in the dynamic strings or the constants of
/// `module`, as it is if the module links to them or passes them to dlopen.
std::set<std::string_view> find_references(const std::string& module,
                                           const std::set<std::string_view>& runtimes) {
  std::set<std::string_view> referenced_runtimes;
  elf_version(EV_CURRENT);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(module.c_str(), "re"),
                                                             std::fclose};
  if (!file) return referenced_runtimes;
  const std::unique_ptr<Elf, int (*)(Elf*)> elf{
      elf_begin(fileno(file.get()), ELF_C_READ_MMAP, nullptr), elf_end};
  std::size_t names_index = 0;
  if (elf_getshdrstrndx(elf.get(), &names_index) != 0) return referenced_runtimes;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    const char* name = gelf_getshdr(section, &header) != nullptr
                           ? elf_strptr(elf.get(), names_index, header.sh_name)
                           : nullptr;
    if (name == nullptr || (std::strcmp(name, ".dynstr") != 0 && std::strcmp(name, ".rodata") != 0))
      continue;
    const Elf_Data* data = elf_rawdata(section, nullptr);
    if (data == nullptr || data->d_buf == nullptr) continue;
    for (const std::string_view runtime : runtimes) {
      for (const char* suffix : {".so", "-"}) {
        const std::string text = std::string{runtime} + suffix;
        if (memmem(data->d_buf, data->d_size, text.data(), text.size()) != nullptr)
          referenced_runtimes.insert(runtime);
      }
    }
  }
  return referenced_runtimes;
}

}  // namespace

std::optional<std::string> find_used_gpu_runtime(const std::set<std::string>& modules) {
  std::set<std::string_view> loaded_runtimes;
  for (const std::string& module : modules) loaded_runtimes.insert(get_runtime_name(module));
  loaded_runtimes.erase("");
  if (loaded_runtimes.empty()) return std::nullopt;

  // A runtime is used if the program's own code names it, or if nothing else explains it.
  std::set<std::string_view> used_runtimes;
  std::set<std::string_view> system_runtimes;
  for (const std::string& module : modules) {
    const std::string_view runtime_name = get_runtime_name(module);
    std::set<std::string_view> referenced_runtimes = find_references(module, loaded_runtimes);
    referenced_runtimes.erase(runtime_name);
    // hwloc may have unloaded the plug-in that names it before the recorder listed the modules.
    if (get_file_name(module).starts_with("libhwloc")) referenced_runtimes.insert("libOpenCL");
    (runtime_name.empty() && !is_system_module(module) ? used_runtimes : system_runtimes)
        .merge(referenced_runtimes);
  }
  for (const std::string& module : modules) {
    const std::string_view name = get_runtime_name(module);
    if (!name.empty() && (used_runtimes.contains(name) || !system_runtimes.contains(name)))
      return get_file_name(module);
  }
  return std::nullopt;
}

}  // namespace kappa::recorder
