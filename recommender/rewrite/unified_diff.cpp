#include "recommender/rewrite/unified_diff.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <utf8cpp/utf8.h>

#include <algorithm>

#include "recommender/rewrite/source_text.h"

namespace kappa::recommender {
namespace {

constexpr std::size_t default_context_lines = 3;

// Lines [first, last) of the old text become `lines`.
struct LineChange {
  std::size_t first;
  std::size_t last;
  Lines lines;
};

Lines split_lines(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    lines.emplace_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

std::vector<LineChange> compute_changes(std::string_view text, const Lines& old_lines,
                                        std::vector<Replacement> edits) {
  std::vector<std::size_t> starts{0};
  for (const std::string& line : old_lines) starts.push_back(starts.back() + line.size());
  const auto get_line_index = [&](std::size_t offset) {
    return std::min<std::size_t>(std::ranges::upper_bound(starts, offset) - starts.begin() - 1,
                                 old_lines.size() - 1);
  };
  std::ranges::stable_sort(
      edits, {}, [](const Replacement& edit) { return std::pair{edit.offset, edit.length}; });
  std::vector<LineChange> changes;
  for (std::size_t index = 0; index < edits.size();) {
    LineChange change{get_line_index(edits[index].offset), 0, {}};
    std::vector<Replacement> change_edits;
    do {
      change.last = get_line_index(edits[index].offset + edits[index].length) + 1;
      change_edits.push_back(edits[index++]);
      change_edits.back().offset -= starts[change.first];
    } while (index < edits.size() && get_line_index(edits[index].offset) < change.last);
    Lines& lines = change.lines;
    lines = split_lines(apply_replacements(
        source_mapper::ByteRange{starts[change.first], starts[change.last]}.get_text(text),
        change_edits));
    for (;
         change.first < change.last && !lines.empty() && lines.back() == old_lines[change.last - 1];
         --change.last)
      lines.pop_back();
    for (; change.first < change.last && !lines.empty() && lines[0] == old_lines[change.first];
         ++change.first)
      lines.erase(lines.begin());
    changes.push_back(std::move(change));
  }
  return changes;
}

std::string format_hunks(const Lines& old_lines, const std::vector<LineChange>& changes,
                         std::size_t context_lines) {
  std::string diff;
  std::ptrdiff_t line_shift = 0;
  for (std::size_t index = 0; index < changes.size();) {
    const std::size_t first = changes[index].first - std::min(changes[index].first, context_lines);
    std::size_t next_line = first;
    std::size_t count = 0;
    std::string body;
    const auto append_line = [&](char prefix, const std::string& line) {
      body += prefix + line + (line.ends_with('\n') ? "" : "\n\\ No newline at end of file\n");
      count += prefix == '-' ? 0 : 1;
    };
    do {
      const LineChange& change = changes[index++];
      for (; next_line < change.last; ++next_line)
        append_line(next_line < change.first ? ' ' : '-', old_lines[next_line]);
      for (const std::string& line : change.lines) append_line('+', line);
    } while (index < changes.size() && changes[index].first <= next_line + 2 * context_lines);
    for (const std::size_t last = std::min(next_line + context_lines, old_lines.size());
         next_line < last; ++next_line)
      append_line(' ', old_lines[next_line]);
    diff += fmt::format("@@ -{},{} +{},{} @@\n{}", first + (next_line > first ? 1 : 0),
                        next_line - first, first + line_shift + (count > 0 ? 1 : 0), count, body);
    line_shift += static_cast<std::ptrdiff_t>(count - (next_line - first));
  }
  return diff;
}

std::string format_header_name(const std::string& name) {
  if (name.find_first_of("\t\n\"\\") != std::string::npos) return '"' + absl::CEscape(name) + '"';
  return name.find(' ') == std::string::npos ? name : name + '\t';
}

}  // namespace

std::map<std::string, std::vector<Replacement>> group_by_file(
    std::span<const Replacement> replacements) {
  std::map<std::string, std::vector<Replacement>> files;
  for (const Replacement& edit : replacements) files[edit.file].push_back(edit);
  return files;
}

std::map<std::string, std::string> compute_patched_texts(std::span<const Replacement> replacements,
                                                         source_mapper::SourceMap& sources) {
  std::map<std::string, std::string> texts;
  for (const auto& [file, edits] : group_by_file(replacements))
    texts[file] = apply_replacements(sources.get_text(file).value(), edits);
  return texts;
}

std::string make_unified_diff(std::span<const Replacement> replacements,
                              source_mapper::SourceMap& sources) {
  std::string diff;
  for (const auto& [file, edits] : group_by_file(replacements)) {
    const std::string text = sources.get_text(file).value();
    const Lines old_lines = split_lines(text);
    const std::vector<LineChange> changes = compute_changes(text, old_lines, edits);
    // JSON cannot carry a Latin-1 comment, so such a line is kept out of the context.
    std::size_t context_lines = default_context_lines;
    while (context_lines > 0 && !utf8::is_valid(format_hunks(old_lines, changes, context_lines)))
      --context_lines;
    diff += fmt::format("--- {}\n+++ {}\n{}", format_header_name("a/" + file),
                        format_header_name("b/" + file),
                        format_hunks(old_lines, changes, context_lines));
  }
  return diff;
}

}  // namespace kappa::recommender
