// The files of an archive named "traces", in a directory that may hold the user's files too.
#pragma once

#include <filesystem>

namespace kappa::recorder {

/// Whether `file` is a regular file that begins as all files of an OTF2 archive do.
bool is_otf2_file(const std::filesystem::path& file);

/// Throws InputError if a file that belongs to no archive has a name that one needs in `directory`.
void check_archive_replaceable(const std::filesystem::path& directory);

/// Deletes the files of the archive in `directory`, the anchor first, and keeps all other files.
void remove_archive(const std::filesystem::path& directory);

/// Moves the archive in `source` to `directory`, and deletes the files of the one that was there.
/// The anchor file is deleted first and moved last, so no reader sees parts of both. Throws
/// InputError, before changing anything, if that would overwrite another file.
void install_archive(const std::filesystem::path& source, const std::filesystem::path& directory);

}  // namespace kappa::recorder
