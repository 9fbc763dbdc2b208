// Properties of types: standard library kind, contained pointers, members and size.
#include <clang/AST/DeclTemplate.h>

#include "source-mapper/frontend/clang/lower_accessors.h"
#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;

namespace {

const ClassTemplateSpecializationDecl* get_specialisation(QualType type) {
  return dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
}

bool has_any_name(const NamedDecl* declaration, std::initializer_list<StringRef> names) {
  return declaration->getIdentifier() != nullptr &&
         llvm::is_contained(names, declaration->getName());
}

bool is_owning_container(const CXXRecordDecl* record) {
  return record->isInStdNamespace() &&
         has_any_name(record,
                      {"vector", "array", "basic_string", "map", "set", "unordered_map", "deque",
                       "unordered_set", "list", "valarray", "multimap", "multiset"});
}

bool holds_pointers(QualType type, bool counts_int, int depth) {
  if (type.isNull() || depth > 8) return true;
  const Type* element = type->getBaseElementTypeUnsafe();
  if (element->isRealFloatingType() || element->isAnyComplexType()) return false;
  // MPICH's requests are integers, and stand for the buffers of their messages.
  if (element->isIntegralOrEnumerationType())
    return counts_int && element->isSpecificBuiltinType(BuiltinType::Int);
  if (element->isVectorType()) return false;
  const RecordDecl* record = element->getAsRecordDecl();
  if (record == nullptr || record->getDefinition() == nullptr) return !element->isVoidType();
  if (const auto* instance = get_specialisation({element, 0});
      instance && is_owning_container(instance)) {
    return llvm::any_of(instance->getTemplateArgs().asArray(), [&](const TemplateArgument& part) {
      return part.getKind() == TemplateArgument::Type &&
             holds_pointers(part.getAsType(), counts_int, depth + 1);
    });
  }
  if (const auto* class_declaration = dyn_cast<CXXRecordDecl>(record->getDefinition())) {
    for (const CXXBaseSpecifier& base : class_declaration->bases()) {
      if (holds_pointers(base.getType(), counts_int, depth + 1)) return true;
    }
  }
  return llvm::any_of(record->getDefinition()->fields(), [&](const FieldDecl* field) {
    return holds_pointers(field->getType(), counts_int, depth + 1);
  });
}

}  // namespace

StandardTypeKind get_standard_type_kind(QualType type) {
  const auto* instance = get_specialisation(type.getNonReferenceType());
  if (instance == nullptr) return StandardTypeKind::other;
  if (has_any_name(instance, {"__normal_iterator"})) return StandardTypeKind::iterator;
  if (!instance->isInStdNamespace()) return StandardTypeKind::other;
  if (has_any_name(instance, {"array"})) return StandardTypeKind::array;
  if (!has_any_name(instance, {"unique_ptr", "vector"})) return StandardTypeKind::other;
  // Another allocator or deleter may give two objects the same storage.
  const auto* policy = get_specialisation(instance->getTemplateArgs()[1].getAsType());
  if (policy == nullptr || !policy->isInStdNamespace()) return StandardTypeKind::other;
  if (has_any_name(policy, {"default_delete"})) return StandardTypeKind::unique_pointer;
  const bool is_vector = has_any_name(policy, {"allocator"}) &&
                         !instance->getTemplateArgs()[0].getAsType()->isBooleanType();
  return is_vector ? StandardTypeKind::vector : StandardTypeKind::other;
}

bool holds_pointers(QualType type, bool counts_int) { return holds_pointers(type, counts_int, 0); }

bool is_movable_type(QualType type) {
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  return record != nullptr && record->hasDefinition() && !record->isTriviallyCopyable();
}

bool is_view_type(QualType type) {
  const CXXRecordDecl* record = type->getAsCXXRecordDecl();
  return record != nullptr && !is_owning_container(record) && holds_pointers(type);
}

Term Lowering::make_member_address(Term record, const FieldDecl* field) {
  const RecordDecl* owner = field->getParent();
  if (owner->isUnion()) return record;
  const QualType type = field->getType();
  const QualType owner_type = context_.getCanonicalTagType(owner);
  const bool is_standard_array =
      !type->isReferenceType() && get_standard_type_kind(type) == StandardTypeKind::array;
  // An unnamed record is identified by its line and size, and an unnamed field by its index.
  return terms_.make_field(
      record, terms_.declare_symbol(
                  {owner_type.getAsString() + "#" + std::to_string(get_size(owner_type)),
                   field->getNameAsString() + "#" + std::to_string(field->getFieldIndex()),
                   get_size(type), type->isArrayType() || is_standard_array,
                   make_size_term(is_standard_array ? get_element_type(type)
                                                    : context_.getBaseElementType(type)),
                   make_size_term(owner_type)}));
}

Term Lowering::enter_row(Term address, QualType row_type) {
  return terms_.make_field(
      address, terms_.declare_symbol(
                   {.owner = row_type.getCanonicalType().getUnqualifiedType().getAsString(),
                    .name = "(row)",
                    .bytes = get_size(row_type),
                    .is_array = true,
                    .element_size = make_size_term(context_.getBaseElementType(row_type)),
                    .is_row = true}));
}

Term Lowering::make_base_address(Term record, const CXXRecordDecl* derived,
                                 const CXXBaseSpecifier& base) {
  if (base.isVirtual() || derived == nullptr) return terms_.make_offset(record, nullptr);
  const QualType owner_type = context_.getCanonicalTagType(derived);
  return terms_.make_field(
      record,
      terms_.declare_symbol({owner_type.getAsString() + "#" + std::to_string(get_size(owner_type)),
                             base.getType().getCanonicalType().getAsString(),
                             get_size(base.getType()), false, make_size_term(base.getType())}));
}

std::int64_t Lowering::get_size(QualType type) const {
  if (type->isReferenceType()) return sizeof(void*);
  if (type->isVoidType()) return 1;
  const RecordDecl* record = type->getBaseElementTypeUnsafe()->getAsRecordDecl();
  if (type->isDependentType() || type->isIncompleteType() || type->isFunctionType() ||
      type->isPlaceholderType() || type->isUndeducedType() || !type->isConstantSizeType() ||
      type->containsErrors() || (record != nullptr && record->isInvalidDecl()) ||
      build_.is_overridable(type)) {
    return 0;
  }
  return context_.getTypeSizeInChars(type).getQuantity();
}

// Whether `declaration` is constant, or a local whose every use only reads its value.
bool Lowering::is_never_modified(const VarDecl* declaration) {
  if (declaration == nullptr || declaration->getType()->isReferenceType()) return false;
  if (declaration->getType().isConstQualified()) return true;
  const FunctionDecl* owner = get_enclosing_function(declaration);
  if (owner == nullptr || !declaration->hasLocalStorage()) return false;
  const auto [entry, is_new] = is_unmodified_.try_emplace(declaration, true);
  for (std::vector<const Stmt*> pending{owner->getBody()}; is_new && !pending.empty();) {
    const Stmt* next = pending.back();
    pending.pop_back();
    if (next == nullptr) continue;
    const auto* conversion = dyn_cast<ImplicitCastExpr>(next);
    if (conversion != nullptr && conversion->getCastKind() == CK_LValueToRValue &&
        isa<DeclRefExpr>(conversion->getSubExpr()->IgnoreParens()))
      continue;
    if (const auto* name = dyn_cast<DeclRefExpr>(next); name && name->getDecl() == declaration)
      entry->second = false;
    if (const auto* captured = dyn_cast<CapturedStmt>(next)) {
      pending.push_back(captured->getCapturedStmt());
    } else {
      llvm::append_range(pending, next->children());
    }
  }
  return entry->second;
}

Term Lowering::make_size_term(QualType type) {
  if (const VariableArrayType* array = context_.getAsVariableArrayType(type)) {
    // The length was fixed where the type was declared, so only an unchanging variable gives it.
    const Expr* length = array->getSizeExpr();
    const auto* reference_expression =
        length != nullptr ? dyn_cast<DeclRefExpr>(length->IgnoreParenImpCasts()) : nullptr;
    const std::function<bool(const Stmt*)> is_fixed = [&](const Stmt* part) {
      const auto* name = dyn_cast<DeclRefExpr>(part);
      if (name != nullptr)
        return !is_inlining_ && is_never_modified(dyn_cast<ParmVarDecl>(name->getDecl()));
      return isa<IntegerLiteral, ParenExpr, ImplicitCastExpr, BinaryOperator>(part) &&
             llvm::all_of(part->children(), is_fixed);
    };
    if (reference_expression == nullptr && length != nullptr && is_fixed(length)) {
      // It has one size throughout the call, though not a known one.
      const std::string key = function_->key + "/sizeof " + std::to_string(length->getID(context_));
      const Term count = terms_.make_load(
          terms_.make_address(terms_.declare_symbol(key, {.name = "a length",
                                                          .kind = Variable::Kind::parameter,
                                                          .function_key = function_->key,
                                                          .is_internal = true,
                                                          .holds_size = true})));
      return terms_.make_binary(Op::multiply, count, make_size_term(array->getElementType()));
    }
    if (reference_expression == nullptr ||
        !is_never_modified(dyn_cast<VarDecl>(reference_expression->getDecl())))
      return nullptr;
    return terms_.make_binary(Op::multiply, lower_without_effects(length),
                              make_size_term(array->getElementType()));
  }
  const std::int64_t bytes = get_size(type);
  if (bytes > 0) return terms_.make_constant(bytes);
  if (type->isDependentType() || type->isIncompleteType() || !build_.is_overridable(type))
    return nullptr;
  const std::string name = "sizeof " + type.getCanonicalType().getUnqualifiedType().getAsString();
  return terms_.make_load(terms_.make_address(terms_.declare_symbol(
      name,
      {.name = name, .kind = Variable::Kind::global, .is_internal = true, .holds_size = true})));
}

}  // namespace kappa::source_mapper
