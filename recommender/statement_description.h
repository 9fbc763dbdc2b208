// Describes statements and expressions in the text of hints.
#pragma once

#include "recommender/hint.h"
#include "recommender/transform_context.h"

namespace kappa::recommender {

/// Returns the expression `text` in backquotes and on one line, without a leading `&` or pointer
/// cast. `&v[0]` and `v.data()` both give `v`.
std::string quote_expression(std::string_view text);

/// Returns the file of `statement`, relative to the source directory.
std::string get_relative_path(TransformContext& context, const source_mapper::Statement& statement);

/// Returns "line 15" for a `line` in the file of `statement`, or "grid.c:15" if `origin` is in
/// another file.
std::string format_line_reference(TransformContext& context,
                                  const source_mapper::Statement& statement, int line,
                                  const source_mapper::Statement* origin = nullptr);

/// Returns a phrase such as "smooth() at line 15" or "the loop at line 20". The file is named if
/// `origin` is in another.
std::string describe_statement(TransformContext& context, const source_mapper::Statement& statement,
                               const source_mapper::Statement* origin = nullptr);

/// Returns `text` as a remark on the first line of `statement`.
Remark make_remark(TransformContext& context, const source_mapper::Statement& statement,
                   std::string text);

}  // namespace kappa::recommender
