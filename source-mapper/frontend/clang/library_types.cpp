// Decides which types the library's descriptions cover, and exposes the user's code in the rest.
#include <clang/AST/DeclOpenMP.h>
#include <clang/AST/DeclTemplate.h>
#include <llvm/ADT/StringSet.h>

#include "source-mapper/frontend/clang/lower_accessors.h"
#include "source-mapper/frontend/clang/lowering.h"
#include "source-mapper/frontend/clang/pure_lambda.h"

namespace kappa::source_mapper {

using namespace clang;

namespace {

constexpr int max_type_depth = 8;

// They only construct, copy, compare and destroy their template arguments.
bool is_modelled_value(StringRef name) {
  static const llvm::StringSet<> names{
      "vector", "array",          "basic_string", "deque",         "list",          "map",
      "set",    "multimap",       "multiset",     "unordered_map", "unordered_set", "queue",
      "stack",  "priority_queue", "pair",         "tuple",         "optional",      "allocator"};
  return names.contains(name);
}

// They refer to storage that they do not own.
bool is_modelled_view(StringRef name) {
  static const llvm::StringSet<> names{"__normal_iterator",
                                       "reverse_iterator",
                                       "back_insert_iterator",
                                       "_Rb_tree_iterator",
                                       "_Rb_tree_const_iterator",
                                       "_List_iterator",
                                       "_List_const_iterator",
                                       "_Deque_iterator",
                                       "_Node_iterator",
                                       "_Node_const_iterator",
                                       "_Node_iterator_base",
                                       "_Bit_reference",
                                       "span",
                                       "mdspan",
                                       "basic_string_view",
                                       "initializer_list"};
  return names.contains(name);
}

// Their own members are described, but not what a container that holds one would do with it.
bool is_modelled_resource(StringRef name) {
  static const llvm::StringSet<> names{"unique_ptr",
                                       "basic_ostream",
                                       "basic_istream",
                                       "basic_ios",
                                       "ios_base",
                                       "basic_ofstream",
                                       "basic_ifstream",
                                       "basic_fstream",
                                       "basic_ostringstream",
                                       "basic_istringstream",
                                       "basic_stringstream",
                                       "mutex",
                                       "lock_guard",
                                       "atomic",
                                       "__atomic_base",
                                       "runtime_error",
                                       "logic_error",
                                       "invalid_argument",
                                       "out_of_range"};
  return names.contains(name);
}

void collect_type_arguments(llvm::ArrayRef<TemplateArgument> arguments,
                            std::vector<QualType>& types) {
  for (const TemplateArgument& argument : arguments) {
    if (argument.getKind() == TemplateArgument::Type) types.push_back(argument.getAsType());
    if (argument.getKind() == TemplateArgument::Pack)
      collect_type_arguments(argument.pack_elements(), types);
  }
}

}  // namespace

bool Lowering::is_opaque(QualType type, bool applies_operators, int depth) {
  if (depth > max_type_depth) return true;
  type = type.getNonReferenceType();
  if (type->isFunctionPointerType() || type->isFunctionType() || type->isMemberPointerType())
    return true;
  if (type->isPointerType())
    return applies_operators && is_opaque(type->getPointeeType(), true, depth);
  const CXXRecordDecl* record = type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  if (record == nullptr) return false;
  if (!is_library(record))
    return record->hasDefinition() &&
           has_user_members(record->getDefinition(), applies_operators, depth);

  const StringRef name = record->getIdentifier() != nullptr ? record->getName() : "";
  std::vector<QualType> arguments;
  if (const auto* instance = dyn_cast<ClassTemplateSpecializationDecl>(record))
    collect_type_arguments(instance->getTemplateArgs().asArray(), arguments);
  // The first argument of a view is its element or its iterator.
  if (is_modelled_view(name) && !arguments.empty()) arguments.resize(1);
  const bool is_plain_data =
      !record->hasDefinition() || record->isCLike() ||
      (record->isTriviallyCopyable() && !holds_pointers(context_.getCanonicalTagType(record)));
  const bool is_standard = record->getEnclosingNamespaceContext()->isNamespace();
  bool is_type_opaque =
      !is_plain_data && !(is_standard && (is_modelled_value(name) || is_modelled_view(name) ||
                                          (depth == 0 && is_modelled_resource(name))));
  for (const QualType argument : arguments) {
    is_type_opaque |= argument->isReferenceType() && !is_modelled_view(name);
    is_type_opaque |= is_opaque(argument, applies_operators, depth + 1);
  }
  return is_type_opaque;
}

bool Lowering::has_user_members(const CXXRecordDecl* record, bool applies_operators, int depth) {
  if (is_pure_lambda(*record)) return false;
  bool has_user_code = applies_operators || record->isLambda() || record->isPolymorphic();
  std::vector<const FunctionDecl*> callable_methods;
  for (const Decl* declaration : record->decls()) {
    const auto* method = dyn_cast_or_null<CXXMethodDecl>(declaration->getAsFunction());
    if (method == nullptr || !method->isUserProvided()) continue;
    // A deleter, a comparator or an allocator is called by any member of its container.
    const bool is_implied =
        isa<CXXConstructorDecl, CXXDestructorDecl, CXXConversionDecl>(method) ||
        method->getOverloadedOperator() == OO_Equal || method->getOverloadedOperator() == OO_Call ||
        method->getOverloadedOperator() == OO_New || method->getOverloadedOperator() == OO_Delete ||
        is_any_name(method->getNameAsString(), {"allocate", "deallocate", "construct", "destroy"});
    has_user_code |= is_implied;
    if (is_implied || method->isOverloadedOperator()) callable_methods.push_back(method);
  }
  if (record->isLambda()) callable_methods.push_back(record->getLambdaCallOperator());
  for (const FieldDecl* field : record->fields()) {
    // An implicit constructor evaluates default member initialisers.
    const Expr* initialiser = field->getInClassInitializer();
    const bool is_constant_number = initialiser != nullptr && !initialiser->isValueDependent() &&
                                    !holds_pointers(field->getType()) &&
                                    !initialiser->HasSideEffects(context_) &&
                                    initialiser->isEvaluatable(context_);
    if (field->hasInClassInitializer() && !is_constant_number) {
      has_user_code = true;
      expose_references(initialiser);
    }
    has_user_code |= field->getType()->isReferenceType();
    if (!field->getType()->isPointerType() && !field->getType()->isReferenceType())
      has_user_code |= is_opaque(field->getType(), false, depth + 1);
  }
  for (const auto& base : record->bases())
    has_user_code |= is_opaque(base.getType(), false, depth + 1);
  if (has_user_code)
    llvm::for_each(callable_methods,
                   [&](const FunctionDecl* method) { expose_to_library(method); });
  return has_user_code;
}

// The library's bodies are not parsed, so a template that only they call is never instantiated.
void Lowering::expose_to_library(const FunctionDecl* function) {
  mark_called_indirectly(function);
  if (const FunctionTemplateDecl* function_template = function->getDescribedFunctionTemplate()) {
    for (const FunctionDecl* instance : function_template->specializations())
      mark_called_indirectly(instance);
  }
  if (function->hasBody() && !function->isDependentContext()) return;
  const FunctionDecl* pattern = function->getTemplateInstantiationPattern();
  const FunctionDecl* definition = (pattern != nullptr ? pattern : function)->getDefinition();
  if (definition == nullptr) return;
  expose_references(definition->getBody());
  if (const auto* constructor = dyn_cast<CXXConstructorDecl>(definition)) {
    for (const CXXCtorInitializer* member_node : constructor->inits())
      expose_references(member_node->getInit());
  }
}

// Code that is not lowered may do anything with the variables and functions that it names.
void Lowering::expose_references(const Stmt* code) {
  if (code == nullptr || !exposed_statements_.insert(code).second) return;
  const auto expose_declaration = [&](const NamedDecl* declaration) {
    const auto* variable_declaration = dyn_cast<VarDecl>(declaration);
    if (const FunctionDecl* function = declaration->getUnderlyingDecl()->getAsFunction()) {
      if (!is_library(function)) expose_to_library(function);
    } else if (variable_declaration != nullptr && !variable_declaration->isTemplated() &&
               !isa<OMPCapturedExprDecl>(variable_declaration)) {
      escape_pointer(terms_.make_address(get_variable(variable_declaration)));
    }
  };
  for (std::vector<const Stmt*> pending{code}; !pending.empty();) {
    const Stmt* next = pending.back();
    pending.pop_back();
    if (next == nullptr) continue;
    if (const auto* name = dyn_cast<DeclRefExpr>(next)) expose_declaration(name->getDecl());
    if (const auto* member_node = dyn_cast<MemberExpr>(next))
      expose_declaration(member_node->getMemberDecl());
    if (const auto* construction = dyn_cast<CXXConstructExpr>(next))
      expose_declaration(construction->getConstructor());
    if (const auto* candidates = dyn_cast<OverloadExpr>(next))
      llvm::for_each(candidates->decls(), expose_declaration);
    if (const auto* captured = dyn_cast<CapturedStmt>(next))
      pending.push_back(captured->getCapturedStmt());
    if (isa<CXXThisExpr>(next)) escape_pointer(this_);
    llvm::append_range(pending, next->children());
  }
}

}  // namespace kappa::source_mapper
