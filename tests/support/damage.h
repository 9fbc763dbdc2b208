// Corrupts the files of an archive as full disks, killed jobs and bad copies do.
#pragma once

#include <filesystem>
#include <random>
#include <string>

namespace kappa {

std::string read_file_bytes(const std::filesystem::path& file);
void write_file(const std::filesystem::path& file, const std::string& bytes);

/// Truncates, removes or corrupts one to three files of the archive in `directory`. Returns a
/// description of the faults.
std::string corrupt_archive(const std::filesystem::path& directory, std::mt19937& random);

}  // namespace kappa
