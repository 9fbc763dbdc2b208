#include "tests/support/damage.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

namespace kappa {

std::string read_file_bytes(const std::filesystem::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream{file, std::ios::binary}.rdbuf();
  return std::move(bytes).str();
}

void write_file(const std::filesystem::path& file, const std::string& bytes) {
  std::ofstream{file, std::ios::binary} << bytes;
}

std::string corrupt_archive(const std::filesystem::path& directory, std::mt19937& random) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{directory}) {
    const auto extension = entry.path().extension();
    const bool is_global = extension == ".def" && entry.path().parent_path() == directory;
    const int weight = extension == ".evt"                           ? 5
                       : is_global                                   ? 4
                       : extension == ".def" || extension == ".otf2" ? 1
                                                                     : 0;
    files.insert(files.end(), weight, entry.path());
  }
  std::ranges::sort(files);
  std::string description;
  for (unsigned fault_count = 1 + random() % 3; fault_count > 0; --fault_count) {
    const std::filesystem::path& file = files.at(random() % files.size());
    std::string bytes = read_file_bytes(file);
    if (bytes.empty()) continue;
    const auto pick_offset = [&] { return random() % bytes.size(); };
    const std::size_t offset = pick_offset();
    const std::size_t byte_count = std::min<std::size_t>(1 + random() % 60, bytes.size() - offset);
    const unsigned fault_kind = random() % 12;
    switch (fault_kind) {
      case 0:
        bytes.resize(offset);
        break;
      case 1:
        bytes.replace(offset, byte_count, byte_count, '\0');
        break;
      case 2:
        bytes.replace(offset, byte_count, byte_count, '\xff');
        break;
      case 3:
        bytes.erase(offset, byte_count);
        break;
      case 4:
        bytes.insert(pick_offset(), bytes.substr(offset, byte_count));
        break;
      case 5:
        bytes = read_file_bytes(files.at(random() % files.size()));
        break;
      case 6:
        bytes[offset] = static_cast<char>(random());
        break;
      default:
        // A small change of a small value is most often still a record, but names something else.
        for (std::size_t change_index = 0; change_index < byte_count / 3 + 1; ++change_index) {
          char& byte = bytes[pick_offset()];
          if (byte > 0 && byte < 40) byte = static_cast<char>(byte ^ (1 << (random() % 2)));
        }
    }
    write_file(file, bytes);
    if (fault_kind == 0 && byte_count % 4 == 0) remove(file);
    description += file.filename().string() + " by fault " + std::to_string(fault_kind) + "; ";
  }
  return description;
}

}  // namespace kappa
