#include "source-mapper/frontend/clang/preprocessor/conditional_directives.h"

#include <clang/Basic/CharInfo.h>
#include <clang/Lex/Lexer.h>

#include <span>

namespace kappa::source_mapper {

using llvm::StringRef;
using Tokens = std::vector<StringRef>;

namespace {

/// A directive with its tokens after `#`, or all the tokens between two directives.
struct Segment {
  bool is_directive = false;
  std::size_t offset = 0;
  Tokens tokens;

  StringRef get_keyword() const { return is_directive && !tokens.empty() ? tokens[0] : ""; }
};

std::vector<Segment> split_segments(const clang::SourceManager& sources, clang::FileID file,
                                    const clang::LangOptions& language) {
  const StringRef text = sources.getBufferData(file);
  clang::Lexer lexer{file, sources.getBufferOrFake(file), sources, language};
  std::vector<Segment> segments;
  clang::Token token;
  for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
    const std::size_t offset = sources.getFileOffset(token.getLocation());
    if (token.isAtStartOfLine() && token.is(clang::tok::hash)) {
      segments.push_back({true, offset});
      continue;
    }
    if (segments.empty() || (token.isAtStartOfLine() && segments.back().is_directive))
      segments.push_back({false, offset});
    // A token at the start of a continuation line includes the backslash and the line break.
    StringRef spelling = text.substr(offset, token.getLength());
    while (spelling.consume_front("\\\n") || spelling.consume_front("\\\r\n")) {
    }
    segments.back().tokens.push_back(spelling);
  }
  return segments;
}

Tokens get_condition(const Segment& directive) {
  Tokens condition;
  if (directive.get_keyword().ends_with("ndef")) condition.emplace_back("!");
  if (directive.get_keyword().ends_with("def")) condition.emplace_back("defined");
  condition.append_range(std::span{directive.tokens}.subspan(1));
  return condition;
}

// Whether `tokens` are whole statements that call nothing but output functions of the C library,
// perhaps in an `if` or a `for`, and assign only in the header of a `for`.
bool has_only_print_statements(const Tokens& tokens) {
  const auto is_allowed_callee = [](StringRef token) {
    return llvm::is_contained(
        {"printf", "fprintf", "puts", "fputs", "putchar", "fflush", "if", "for"}, token);
  };
  int brace_depth = 0;
  int parenthesis_depth = 0;
  StringRef statement_head;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const StringRef token = tokens[index];
    if (parenthesis_depth == 0) {
      if (is_allowed_callee(token)) {
        statement_head = token;
      } else if (!llvm::is_contained({"(", ";", "{", "}"}, token)) {
        return false;
      }
    }
    if (token == "(" && index > 0 && is_identifier(tokens[index - 1]) &&
        !is_allowed_callee(tokens[index - 1]))
      return false;
    const bool assigns =
        token == "++" || token == "--" ||
        (token.ends_with("=") && !llvm::is_contained({"==", "!=", "<=", ">="}, token));
    if (assigns && statement_head != "for") return false;
    parenthesis_depth += token == "(" ? 1 : token == ")" ? -1 : 0;
    brace_depth += token == "{" ? 1 : token == "}" ? -1 : 0;
    if (brace_depth < 0) return false;
  }
  return brace_depth == 0 && (tokens.back() == ";" || tokens.back() == "}");
}

// Whether `segments` would leave rows in a line table if they had any effect on the program.
bool has_only_code(std::span<const Segment> segments) {
  return llvm::all_of(segments, [](const Segment& segment) {
    const Tokens& tokens = segment.tokens;
    if (segment.is_directive) {
      const StringRef keyword = segment.get_keyword();
      return keyword.starts_with("if") || keyword.starts_with("el") || keyword == "endif" ||
             (keyword == "include" && tokens.back() == ">");
    }
    return llvm::is_contained(tokens, "(") && llvm::is_contained({";", "}"}, tokens.back()) &&
           llvm::none_of(tokens, [](StringRef token) {
             return llvm::is_contained({"typedef", "using", "enum", "constexpr", "_Pragma"}, token);
           });
  });
}

// Whether `segment` defines an upper-case macro as nothing, a literal or an arithmetic type.
bool defines_value(const Segment& segment) {
  const Tokens& tokens = segment.tokens;
  return segment.get_keyword() == "define" && tokens.size() > 1 && tokens[1].upper() == tokens[1] &&
         llvm::all_of(std::span{tokens}.subspan(2), [](StringRef token) {
           return clang::isDigit(token[0]) || token[0] == '"' ||
                  llvm::is_contained({"-", "int", "long", "unsigned", "float", "double"}, token);
         });
}

// The macros that a whole conditional defines, if it does nothing else and has too many outcomes to
// be worth parsing one by one, as a table of problem sizes has. Otherwise empty.
Tokens find_value_macros(std::span<const Segment> conditional) {
  Tokens names;
  Tokens tested_names;
  for (const Segment& segment : conditional) {
    const StringRef keyword = segment.get_keyword();
    if (defines_value(segment)) {
      names.push_back(segment.tokens[1]);
    } else if (keyword.starts_with("if") || keyword.starts_with("el") || keyword == "endif") {
      llvm::copy_if(std::span{segment.tokens}.subspan(1), std::back_inserter(tested_names),
                    [](StringRef token) { return is_identifier(token) && token != "defined"; });
    } else {
      return {};
    }
  }
  const bool is_default = tested_names.size() == 1 && llvm::is_contained(names, tested_names[0]);
  return tested_names.size() > 2 || is_default ? names : Tokens{};
}

// Classifies the conditional from segment `first`, its #if, to segment `last`, its #endif.
void classify_single_branch(const std::vector<Segment>& segments, std::size_t first,
                            std::size_t last, bool is_header, ConditionalDirective& directive) {
  Tokens operands = directive.condition;
  llvm::erase_if(operands, [](StringRef token) { return token == "(" || token == ")"; });
  const Segment& content = segments[first + 1];
  const bool defines_operand = content.get_keyword() == "define" && content.tokens.size() > 1 &&
                               operands == Tokens{"!", "defined", content.tokens[1]};
  const bool spans_header = is_header && first == 0 && last + 1 == segments.size();
  directive.is_guard = defines_operand && (last == first + 2 || spans_header);

  std::size_t previous = first;
  while (previous > 0 && segments[previous - 1].get_keyword() == "endif") --previous;
  const bool follows_statement =
      previous > 0 && !segments[previous - 1].is_directive &&
      llvm::is_contained({";", "{", "}"}, segments[previous - 1].tokens.back());
  directive.has_only_code = (follows_statement || content.get_keyword() == "include") &&
                            has_only_code(std::span{segments}.subspan(first + 1, last - first - 1));
  const auto macro_count = llvm::count_if(
      operands, [](StringRef token) { return is_identifier(token) && token != "defined"; });
  directive.only_prints = last == first + 2 && !content.is_directive && follows_statement &&
                          macro_count == 1 && has_only_print_statements(content.tokens);
}

}  // namespace

bool is_identifier(StringRef token) { return clang::isValidAsciiIdentifier(token, true); }

std::map<std::size_t, ConditionalDirective> scan_conditional_directives(
    const clang::SourceManager& sources, clang::FileID file, const clang::LangOptions& language) {
  const char* const text = sources.getBufferData(file).data();
  const std::vector<Segment> segments = split_segments(sources, file, language);
  std::map<std::size_t, ConditionalDirective> directives;
  std::vector<std::pair<std::size_t, ConditionalDirective*>> open_branches;
  std::map<std::size_t, std::size_t> first_segments;  // by group
  for (std::size_t index = 0; index < segments.size(); ++index) {
    const Segment& segment = segments[index];
    const StringRef keyword = segment.get_keyword();
    const bool is_else = llvm::is_contained({"else", "elif", "elifdef", "elifndef"}, keyword);
    std::optional<std::size_t> group;
    if ((is_else || keyword == "endif") && !open_branches.empty()) {
      const auto [first, directive] = open_branches.back();
      open_branches.pop_back();
      directive->branch.end = segment.offset;
      if (is_else) {
        group = directive->group;
      } else {
        const std::size_t begin = first_segments.at(directive->group);
        const Tokens names = find_value_macros(std::span{segments}.subspan(begin, index - begin));
        for (auto inner = directives.find(directive->group);
             !names.empty() && inner != directives.end(); ++inner)
          inner->second.value_macros = names;
      }
      if (!is_else && directive->keyword.starts_with("if"))
        classify_single_branch(segments, first, index, file != sources.getMainFileID(), *directive);
    }
    if (!is_else && !llvm::is_contained({"if", "ifdef", "ifndef"}, keyword)) continue;
    const std::size_t begin = keyword.data() - text;
    const std::size_t end = segment.tokens.back().end() - text;
    directives[begin] = {
        keyword, get_condition(segment), {begin, end}, {end, end}, group.value_or(begin)};
    first_segments[begin] = index;
    open_branches.emplace_back(index, &directives[begin]);
  }
  const bool has_line_directive = llvm::any_of(segments, [](const Segment& segment) {
    const StringRef keyword = segment.get_keyword();
    return keyword == "line" || (!keyword.empty() && clang::isDigit(keyword[0]));
  });
  for (auto& [offset, directive] : directives) directive.has_line_directive = has_line_directive;
  return directives;
}

}  // namespace kappa::source_mapper
