// The files of an OTF2 archive, and libotf2's handle on them.
#pragma once

#include <otf2/otf2.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "base/temporary_directory.h"

namespace kappa::trace_reader {

struct CloseReader {
  void operator()(OTF2_Reader* reader) const { OTF2_Reader_Close(reader); }
};
using Reader = std::unique_ptr<OTF2_Reader, CloseReader>;

enum class FileState : char { missing, truncated, complete };
/// Checks the end marker of an OTF2 event or definition file. An empty file counts as missing.
FileState get_file_state(const std::filesystem::path& file);

class Archive {
 public:
  /// `input_path` is an anchor file of any name, or a directory that holds one. Throws InputError.
  explicit Archive(const std::filesystem::path& input_path);

  const std::filesystem::path& get_anchor_path() const { return anchor_; }
  std::filesystem::path get_global_definitions_path() const;
  /// `suffix` is "evt" or "def".
  std::filesystem::path get_location_file(OTF2_LocationRef location, std::string_view suffix) const;
  /// Whether all locations share container files, which cannot be checked one by one.
  bool has_containers() const { return has_containers_; }

  /// Returns a reader for use by one thread. Thread-safe; throws InputError.
  Reader open_archive() const;
  /// Returns a reader for a `location` whose event file is truncated, or null. It reads a copy in
  /// `directory` that has an end marker. The last event that it delivers may be incomplete.
  Reader open_repaired_copy(OTF2_LocationRef location,
                            const base::TemporaryDirectory& directory) const;

  std::string creator;
  std::map<std::string, std::string> properties;

 private:
  void link_global_files(const std::filesystem::path& directory) const;

  std::filesystem::path anchor_;
  std::filesystem::path stem_;  // of the definitions file and the event directory
  std::unique_ptr<base::TemporaryDirectory>
      alias_directory_;  // where libotf2 would not accept the anchor's name
  bool has_containers_ = false;
};

}  // namespace kappa::trace_reader
