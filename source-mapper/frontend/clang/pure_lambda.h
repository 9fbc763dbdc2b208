#pragma once

#include <clang/AST/DeclCXX.h>

namespace kappa::source_mapper {

/// Whether `record` is a lambda that only computes a number from numbers, and so adds no accesses
/// to the algorithm that calls it.
bool is_pure_lambda(const clang::CXXRecordDecl& record);

}  // namespace kappa::source_mapper
