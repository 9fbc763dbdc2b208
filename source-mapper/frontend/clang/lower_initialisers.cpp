// Initialisation of variables, aggregates and closures.
#include <llvm/Support/SaveAndRestore.h>

#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;

const FunctionDecl* get_enclosing_function(const Decl* declaration) {
  const DeclContext* scope = declaration->getDeclContext();
  while (scope != nullptr && !isa<FunctionDecl>(scope)) scope = scope->getParent();
  return cast_or_null<FunctionDecl>(scope);
}

void Lowering::initialise_object(Term address, QualType type, const Expr* initialiser) {
  if (type->isReferenceType()) {
    add_write(address, type, lower_expression(initialiser));
    return;
  }
  if (type->isRecordType() || type->isArrayType()) initialiser = initialiser->IgnoreParens();
  if (const auto* full = dyn_cast<FullExpr>(initialiser)) {
    initialise_object(address, type, full->getSubExpr());
  } else if (const auto* bound = dyn_cast<CXXBindTemporaryExpr>(initialiser)) {
    initialise_object(address, type, bound->getSubExpr());
    destroy_object(address, type);
  } else if (const auto* construction = dyn_cast<CXXConstructExpr>(initialiser)) {
    construct_object(address, construction);
  } else if (const auto* lambda = dyn_cast<LambdaExpr>(initialiser)) {
    initialise_closure(address, lambda);
  } else if (const auto* array_copy = dyn_cast<ArrayInitLoopExpr>(initialiser)) {
    opaque_values_[array_copy->getCommonExpr()] =
        lower_expression(array_copy->getCommonExpr()->getSourceExpr());
    initialise_object(terms_.make_offset(address, nullptr), array_copy->getSubExpr()->getType(),
                      array_copy->getSubExpr());
  } else if (const auto* list = dyn_cast<InitListExpr>(initialiser)) {
    if (list->isTransparent()) {
      initialise_object(address, type, list->getInit(0));
    } else {
      initialise_list(address, list);
    }
  } else {
    add_write(address, type, lower_rvalue(initialiser), true);
  }
}

void Lowering::initialise_list(Term address, const InitListExpr* list) {
  const QualType type = list->getType();
  if (type->isScalarType() && list->getNumInits() == 1) {
    initialise_object(address, type, list->getInit(0));
    return;
  }
  add_access(address, type, true);
  const llvm::SaveAndRestore initialised{initialised_record_, address};
  std::vector<const FieldDecl*> fields;
  const RecordDecl* record = type->getAsRecordDecl();
  if (record != nullptr && get_standard_type_kind(type) == StandardTypeKind::other) {
    llvm::copy_if(record->fields(), std::back_inserter(fields),
                  [](const FieldDecl* field) { return !field->isUnnamedBitField(); });
  }
  const bool by_field =
      fields.size() == list->getNumInits() && record != nullptr && !record->isUnion();
  for (unsigned i = 0; i < list->getNumInits(); ++i) {
    const Expr* element = list->getInit(i);
    // A numeric literal contains no pointer.
    if (element == nullptr ||
        (!by_field && isa<IntegerLiteral, FloatingLiteral>(element->IgnoreImpCasts())))
      continue;
    // A range designator evaluates its initialiser once, for several elements.
    if (i > 0 && element == list->getInit(i - 1)) {
      const Term any_element = terms_.make_offset(address, nullptr);
      statement_->flows.push_back(
          {any_element, terms_.make_offset(terms_.make_load(any_element), nullptr)});
    }
    if (by_field) {
      initialise_object(make_member_address(address, fields[i]), fields[i]->getType(), element);
    } else {
      const bool binds_reference = element->isGLValue() && !isa<StringLiteral>(element);
      initialise_object(terms_.make_offset(address, nullptr),
                        binds_reference ? context_.getLValueReferenceType(element->getType())
                                        : element->getType(),
                        element);
    }
  }
  if (list->hasArrayFiller() && !isa<ImplicitValueInitExpr>(list->getArrayFiller())) {
    initialise_object(terms_.make_offset(address, nullptr), list->getArrayFiller()->getType(),
                      list->getArrayFiller());
  }
}

// A closure is a record with one field for each capture.
void Lowering::initialise_closure(Term address, const LambdaExpr* lambda) {
  add_access(address, lambda->getType(), true);
  for (const auto& [field, captured] :
       llvm::zip(lambda->getLambdaClass()->fields(), lambda->capture_inits())) {
    if (captured != nullptr)
      initialise_object(make_member_address(address, field), field->getType(), captured);
  }
  request_function(lambda->getCallOperator());
}

void Lowering::enter_lambda(const CXXMethodDecl* call_operator) {
  FieldDecl* this_field = nullptr;
  call_operator->getParent()->getCaptureFields(captures_, this_field);
  // With an explicit object parameter, the closure may be any base of it.
  function_->has_unknown_effects |=
      this_ == nullptr && (!captures_.empty() || this_field != nullptr);
  closure_ = std::exchange(this_, nullptr);
  if (this_field == nullptr) return;
  this_ = make_member_address(closure_, this_field);
  if (this_field->getType()->isPointerType()) this_ = terms_.make_load(this_);
}

// Returns the address that the captured `declaration` denotes in the lambda's body, or nullopt if
// the variable itself can be used.
std::optional<Term> Lowering::find_capture(const ValueDecl* declaration) {
  const FieldDecl* field = captures_.lookup(declaration);
  if (field == nullptr) return std::nullopt;
  const Term address = make_member_address(closure_, field);
  if (!field->getType()->isReferenceType()) return address;
  // A reference to a plain local of the enclosing function is that local, which keeps its bounds.
  const auto* local = dyn_cast<VarDecl>(declaration);
  const bool is_direct =
      local != nullptr && !local->isInitCapture() &&
      get_enclosing_function(local) == get_enclosing_function(field->getParent());
  return is_direct ? std::nullopt : std::optional{add_read(address, field->getType())};
}

}  // namespace kappa::source_mapper
