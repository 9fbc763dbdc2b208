// Identifies an ELF file by its contents, both as loaded into a process and as stored on disk.
#pragma once

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "recorder/format/state_format.h"

namespace kappa::recorder {

/// Returns the descriptor of the GNU build id among `notes`, or an empty view.
inline std::string_view find_build_id(std::string_view notes) {
  const auto align_size = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t descriptor_offset = sizeof note + align_size(note.n_namesz);
    const std::size_t size = descriptor_offset + align_size(note.n_descsz);
    if (size > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
        std::memcmp(notes.data() + sizeof note, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
      return {notes.data() + descriptor_offset, note.n_descsz};
    }
    notes.remove_prefix(size);
  }
  return {};
}

/// Returns a hash of the build id or, without one, of the size and the first 64 KiB of each code
/// segment. Stripping changes neither. `get_contents(segment)` returns the `p_filesz` bytes of a
/// segment. Returns 0, for unknown, if the loader relocates code that would be hashed.
/// Async-signal-safe.
template <class GetContents>
Word compute_fingerprint(std::span<const Elf64_Phdr> segments, const GetContents& get_contents) {
  Word hash = 0;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const std::string_view id = find_build_id(get_contents(segment));
    if (!id.empty()) return compute_checksum(id) | 1;
  }
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && segment.p_flags == (PF_R | PF_X)) {
      std::string_view code = get_contents(segment);
      // The ELF header, which stripping changes, may be part of the segment.
      if (segment.p_offset == 0) code.remove_prefix(std::min(code.size(), sizeof(Elf64_Ehdr)));
      code.remove_suffix(code.size() - std::min<std::size_t>(code.size(), 65536));
      hash = 31 * hash + compute_checksum(code) + segment.p_filesz;
    } else if (segment.p_type == PT_DYNAMIC) {
      std::string_view entries = get_contents(segment);
      for (Elf64_Dyn entry{}; entries.size() >= sizeof entry; entries.remove_prefix(sizeof entry)) {
        std::memcpy(&entry, entries.data(), sizeof entry);
        if (entry.d_tag == DT_TEXTREL) return 0;
      }
    }
  }
  return hash | 1;
}

}  // namespace kappa::recorder
