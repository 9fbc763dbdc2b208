#include "source-mapper/frontend/builds/other_programs.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "source-mapper/frontend/outline.h"

namespace kappa::source_mapper {
namespace {

// Whether `using_file` defines the function `name` itself, or a file in a closer directory than
// `defining_file` does.
bool has_nearer_definition(SourceTree& tree, const std::string& using_file, const std::string& name,
                           const std::string& defining_file) {
  return std::ranges::any_of(tree.find_files_defining(name), [&](const std::string& other_file) {
    // In C++, functions of one name may belong to different classes.
    return other_file == using_file ? get_language(using_file) == Language::c
                                    : count_shared_directories(using_file, other_file) >
                                          count_shared_directories(using_file, defining_file);
  });
}

// The files that include `file`, or name one of its functions.
std::set<std::string> find_direct_users(SourceTree& tree, const std::string& file) {
  std::set<std::string> using_files;
  // Only a file that includes a header or a main program can reach its functions.
  for (const std::string& unit : tree.find_units_including(file)) using_files.insert(unit);
  if (tree.has_unconditional_main(file)) return using_files;
  for (const std::string& name : scan_outline(tree.get_text(file).value_or("")).functions) {
    if (name == "main" || name == "if" || name == "for" || name == "while" || name == "switch")
      continue;
    for (const std::string& using_file : tree.find_files_naming(name)) {
      if (using_file != file && !has_nearer_definition(tree, using_file, name, file))
        using_files.insert(using_file);
    }
    // Fortran ignores case, and its compilers append an underscore.
    const std::string fortran_name =
        absl::AsciiStrToLower(name.ends_with('_') ? name.substr(0, name.size() - 1) : name);
    for (const std::string& using_file : tree.find_files_naming(fortran_name)) {
      if (get_language(using_file) == Language::fortran) using_files.insert(using_file);
    }
  }
  return using_files;
}

// The files outside the program of `code` from which a chain of uses leads to `file`, and which
// have a main() or no user of their own.
std::set<std::string> find_other_entry_points(CodeBase& code, const std::string& file) {
  SourceTree& tree = code.get_source_tree();
  std::set<std::string> entry_points;
  std::set<std::string> visited{file};
  for (std::vector<std::string> pending{file}; !pending.empty();) {
    const std::string current = std::move(pending.back());
    pending.pop_back();
    const bool is_fortran = get_language(current) == Language::fortran;
    const std::set<std::string> using_files =
        is_fortran ? std::set<std::string>{} : find_direct_users(tree, current);
    const bool has_main = tree.find_files_defining("main").contains(current);
    if ((is_translation_unit(current) || is_fortran) && !code.is_loaded(current) &&
        (has_main || using_files.empty()))
      entry_points.insert(current);
    for (const std::string& using_file : using_files) {
      // A header that only declares the function makes no use of it.
      const bool has_code = get_language(using_file) != Language::header ||
                            !scan_outline(tree.get_text(using_file).value_or("")).functions.empty();
      if (has_code && visited.insert(using_file).second) pending.push_back(using_file);
    }
  }
  return entry_points;
}

// The parsed units that define an external function which `unit` defines too.
std::set<std::string> find_replaced_units(CodeBase& code, const std::string& unit) {
  CodeBase isolated_code{code, {}};
  isolated_code.load_units({&unit, 1});
  std::set<std::string> replaced_units;
  for (const Function* function : isolated_code.get_functions_in_file(unit)) {
    const Function* existing =
        function->is_external ? code.get_program().find_function(function->key) : nullptr;
    if (existing != nullptr && existing->file == existing->unit)
      replaced_units.insert(existing->unit);
  }
  return replaced_units;
}

}  // namespace

std::vector<ProgramVariant> find_other_programs(CodeBase& code, const std::string& file) {
  std::vector<ProgramVariant> programs;
  for (const std::string& entry_point : find_other_entry_points(code, file))
    programs.push_back({.entry_file = entry_point});

  std::set<std::string> candidates;
  for (const auto& [key, function] : code.get_program().functions) {
    if (!function->is_external || function->file != function->unit || function->file == file ||
        function->name.empty() || function->name == "main")
      continue;
    for (const std::string& other_file :
         code.get_source_tree().find_files_defining(function->name)) {
      if (is_translation_unit(other_file) && !code.is_loaded(other_file) &&
          code.may_be_linked(other_file) && !code.is_nearer_to_another_main(other_file))
        candidates.insert(other_file);
    }
  }
  for (const std::string& unit : candidates) {
    std::set<std::string> replaced_units = find_replaced_units(code, unit);
    if (!replaced_units.empty() && !replaced_units.contains(file))
      programs.push_back({.added_unit = unit, .excluded_units = std::move(replaced_units)});
  }
  return programs;
}

}  // namespace kappa::source_mapper
