#pragma once

#include <clang/AST/Type.h>

#include <string>

namespace kappa::source_mapper {

/// Returns the element type of `type`, which is an iterator, a container or a unique_ptr.
clang::QualType get_element_type(clang::QualType type);

bool is_any_name(const std::string& name, std::initializer_list<llvm::StringRef> names);

}  // namespace kappa::source_mapper
