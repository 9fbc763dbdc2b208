#include "recorder/preload/modules.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <charconv>
#include <mutex>
#include <optional>
#include <utility>

#include "recorder/format/elf_fingerprint.h"
#include "recorder/preload/next_symbol.h"
#include "recorder/preload/thread.h"

namespace kappa::recorder {

constinit std::atomic<std::uint32_t> module_unload_count = 0;

namespace {

struct Module {
  ModuleDefinition extent;
  Word content_hash;  // of the path and the fingerprint
  bool is_loaded;
};

// Element i has the id i + 1. Elements are appended under `modules_lock`, and never removed.
std::array<Module, 16384> modules;
constinit std::atomic<std::uint32_t> module_count = 0;
constinit SpinLock modules_lock;

std::uint32_t find_loaded_module(Word address) {
  for (std::uint32_t id = module_count.load(std::memory_order_acquire); id > 0; --id) {
    const ModuleDefinition& extent = modules[id - 1].extent;
    if (address >= extent.begin && address < extent.end && is_module_loaded(id)) return id;
  }
  return 0;
}

#ifdef DLFO_EH_SEGMENT_TYPE
/// Asks the loader for the object at `address`, without taking its lock. The result has no program
/// headers unless the mapping starts with the ELF header.
std::optional<dl_phdr_info> find_object(Word address) {
  dl_find_object object;
  if (_dl_find_object(reinterpret_cast<void*>(address), &object) != 0) return std::nullopt;
  dl_phdr_info library{object.dlfo_link_map->l_addr, object.dlfo_link_map->l_name};
  const auto* header = static_cast<const Elf64_Ehdr*>(object.dlfo_map_start);
  if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
      header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) <= 4096) {
    library.dlpi_phdr =
        reinterpret_cast<const Elf64_Phdr*>(reinterpret_cast<Word>(header) + header->e_phoff);
    library.dlpi_phnum = header->e_phnum;
  }
  return library;
}
#else
std::optional<dl_phdr_info> find_object(Word address) {
  using Query = std::pair<Word, std::optional<dl_phdr_info> >;
  Query query{address, std::nullopt};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* erased) {
        auto& [target, result] = *static_cast<Query*>(erased);
        const ModuleDefinition module = get_module_extent(*library);
        if (target >= module.begin && target < module.end) result = *library;
        return result ? 1 : 0;
      },
      &query);
  return query.second;
}
#endif

/// Stores the path of the file that `library` was mapped from. The loader's name for it may be a
/// symbolic link, or relative to an earlier working directory.
void resolve_path(const dl_phdr_info& library, std::span<const Elf64_Phdr> segments,
                  FixedString& path) {
  const std::string_view name = library.dlpi_name;
  const auto first = std::ranges::find(segments, Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type);
  const Word begin = library.dlpi_addr + first->p_vaddr;
  std::array<char, 64> link{"/proc/self/map_files/"};
  char* next = std::to_chars(&link[21], &link[40], begin / 4096 * 4096, 16).ptr;
  *next++ = '-';
  std::to_chars(next, &link[63], (begin + first->p_filesz + 4095) / 4096 * 4096, 16);
  const long length =
      invoke_syscall(SYS_readlink, link.data(), path.characters.data(), path.characters.size() - 1);
  if (length > 0) {
    constexpr std::string_view deleted_suffix = " (deleted)";
    std::string_view target{path.c_str(), static_cast<std::size_t>(length)};
    if (target.ends_with(deleted_suffix)) target.remove_suffix(deleted_suffix.size());
    path.assign({target});
  } else if (name.empty()) {
    path.assign({process.state->program.data()});
  } else if (name.contains('/') && !name.starts_with('/') &&
             invoke_syscall(SYS_getcwd, path.characters.data(), path.characters.size()) > 0) {
    path.assign({path, "/", name});
  } else {
    path.assign({name});
  }
}

std::uint32_t define_module(const dl_phdr_info& library) {
  const ModuleDefinition extent = get_module_extent(library);
  if (extent.begin >= extent.end) return 0;
  const std::scoped_lock lock{modules_lock};
  if (const std::uint32_t id = find_loaded_module(extent.begin)) return id;

  static FixedString path;
  const std::span segments{library.dlpi_phdr, library.dlpi_phnum};
  resolve_path(library, segments, path);
  const Word fingerprint = compute_fingerprint(segments, [&](const Elf64_Phdr& segment) {
    const Word address = library.dlpi_addr + segment.p_vaddr;
    const bool is_mapped = address >= extent.begin && address + segment.p_filesz <= extent.end;
    return std::string_view{reinterpret_cast<const char*>(address),
                            is_mapped ? segment.p_filesz : 0};
  });
  const Word content_hash = compute_checksum(path) ^ fingerprint;
  // A library that is loaded again at its old address keeps its id, and so its nodes.
  for (std::uint32_t id = module_count; id > 0; --id) {
    Module& module = modules[id - 1];
    if (module.extent.begin == extent.begin && module.content_hash == content_hash) {
      std::atomic_ref{module.is_loaded} = true;
      return id;
    }
  }
  if (module_count == modules.size() ||
      process.add_definition(DefinitionKind::module, extent, path) == 0)
    return 0;
  const std::uint32_t id = module_count + 1;
  process.add_definition(DefinitionKind::fingerprint, FingerprintDefinition{id, fingerprint});
  modules[id - 1] = {extent, content_hash, true};
  module_count = id;
  return id;
}

void retire_unloaded_modules() {
  bool has_retired = false;
  for (std::uint32_t id = module_count; id > 0; --id) {
    Module& module = modules[id - 1];
    if (!is_module_loaded(id)) continue;
    const std::optional<dl_phdr_info> library = find_object(module.extent.begin);
    if (library && library->dlpi_addr == module.extent.bias) continue;
    std::atomic_ref{module.is_loaded} = false;
    has_retired = true;
  }
  if (has_retired) ++module_unload_count;
}

}  // namespace

bool is_module_loaded(std::uint32_t module_id) {
  return std::atomic_ref{modules[module_id - 1].is_loaded}.load(std::memory_order_relaxed);
}

std::uint32_t find_module(Word address) {
  const Word instruction = (address & ~entry_flag) - 1;
  if (const std::uint32_t id = find_loaded_module(instruction)) return id;
  const ErrnoGuard errno_guard;
  const std::optional<dl_phdr_info> library = find_object(instruction);
  return library && process.state != nullptr ? define_module(*library) : 0;
}

void define_loaded_modules() {
  // The loader calls this under its own lock, so one thread at a time is in here.
  const auto define_library = [](dl_phdr_info* library, std::size_t, void* is_first) {
    static Word load_count = 0;
    if (std::exchange(*static_cast<bool*>(is_first), false) &&
        std::exchange(load_count, library->dlpi_adds) == library->dlpi_adds) {
      return 1;
    }
    define_module(*library);
    return 0;
  };
  const ErrnoGuard errno_guard;
  bool is_first = true;
  dl_iterate_phdr(define_library, &is_first);
}

// dlopen() is not interposed, because it searches the run path of its caller.
KAPPA_LIBC_SYMBOL(dlclose)
KAPPA_ENTRY int dlclose(void* library) noexcept {
  if (process.state == nullptr) return KAPPA_LIBC(dlclose)(library);
  const bool was_busy = tls_state.is_busy;
  set_busy(true);
  define_loaded_modules();
  set_busy(was_busy);
  const int result = KAPPA_LIBC(dlclose)(library);
  retire_unloaded_modules();
  return result;
}

}  // namespace kappa::recorder
