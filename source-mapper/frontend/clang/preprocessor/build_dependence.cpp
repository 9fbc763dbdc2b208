#include "source-mapper/frontend/clang/preprocessor/build_dependence.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/Basic/SourceManager.h>

#include "source-mapper/frontend/clang/lowering.h"
#include "source-mapper/frontend/clang/preprocessor/preprocessor_tracker.h"

namespace kappa::source_mapper {

using namespace clang;

namespace {

// A query that reaches its own `key` again, as a recursive function does, gets false there.
template <class Map, class Key, class Compute>
bool memoise_result(Map& results, Key key, const Compute& compute) {
  if (const auto [entry, is_new] = results.try_emplace(key, false); !is_new) return entry->second;
  const bool result = compute();
  results[key] = result;
  return result;
}

// The innermost statement around `offset`. Between the statements of a block, the next one.
Statement& find_statement_at(Statement& statement, std::size_t offset) {
  for (Statement& child : statement.children) {
    if (child.span.end <= offset) continue;
    if (child.span.begin <= offset) return find_statement_at(child, offset);
    return statement.kind == Statement::Kind::block ? child : statement;
  }
  return statement;
}

}  // namespace

class BuildDependence::TypeIndexer : public DynamicRecursiveASTVisitor {
 public:
  TypeIndexer(BuildDependence& dependence, const std::string& root)
      : dependence_{dependence}, root_{root} {
    ShouldVisitTemplateInstantiations = true;
  }

  bool TraverseDecl(Decl* declaration) override {
    if (declaration == nullptr ||
        (!isa<TranslationUnitDecl, LinkageSpecDecl>(declaration) &&
         Lowering::is_library(*dependence_.sources_, declaration->getLocation(), root_)))
      return true;
    DynamicRecursiveASTVisitor::TraverseDecl(declaration);
    // Queries in the order of declaration keep the recursion over a chain of constants shallow.
    if (isa<VarDecl, EnumConstantDecl>(declaration)) dependence_.has_overridable_value(declaration);
    if (const auto* variable = dyn_cast<VarDecl>(declaration);
        variable != nullptr && variable->getTypeSourceInfo() != nullptr &&
        variable->getTypeSourceInfo()->getType()->isIncompleteArrayType() &&
        dependence_.is_overridable(variable->getInit()))
      add_type(variable->getType());
    return true;
  }

  bool VisitTypeLoc(TypeLoc type) override {
    if (const auto array = type.getAs<ArrayTypeLoc>()) {
      if (dependence_.is_overridable(array.getSizeExpr())) add_type(type.getType());
    } else if (const auto instance = type.getAs<TemplateSpecializationTypeLoc>()) {
      for (unsigned index = 0; index < instance.getNumArgs(); ++index) {
        if (is_overridable_argument(instance.getArgLoc(index))) add_type(type.getType());
      }
    } else if (type.getNextTypeLoc().isNull() && dependence_.is_overridable(type.getBeginLoc())) {
      add_type(type.getType());
    }
    return true;
  }

  bool VisitDeclRefExpr(DeclRefExpr* reference) override {
    const SourceManager& sources = *dependence_.sources_;
    if (!dependence_.body_tokens_.contains(sources.getSpellingLoc(reference->getLocation())))
      return true;
    const SourceLocation expansion = sources.getExpansionLoc(reference->getLocation());
    const auto* variable = dyn_cast<VarDecl>(reference->getDecl());
    if (isa<FunctionDecl>(reference->getDecl())) dependence_.call_expansions_.insert(expansion);
    // A macro may declare a variable of its own.
    if (variable != nullptr && !variable->getLocation().isMacroID() &&
        !(variable->getType().isConstQualified() && variable->getType()->isArithmeticType()))
      dependence_.variable_expansions_.insert(expansion);
    return true;
  }

  bool TraverseTemplateArgumentLoc(const TemplateArgumentLoc& argument) override {
    if (is_overridable_argument(argument) &&
        !std::exchange(dependence_.has_overridable_template_argument_, true))
      has_changed = true;
    return DynamicRecursiveASTVisitor::TraverseTemplateArgumentLoc(argument);
  }

  bool has_changed = false;

 private:
  bool is_overridable_argument(const TemplateArgumentLoc& argument) {
    return argument.getArgument().getKind() == TemplateArgument::Expression &&
           dependence_.is_overridable(argument.getSourceExpression());
  }

  void add_type(QualType type) {
    has_changed |= dependence_.written_types_.insert(type.getCanonicalType().getTypePtr()).second;
  }

  BuildDependence& dependence_;
  const std::string& root_;
};

void BuildDependence::add_expansion(const SourceManager& sources, SourceLocation name_location,
                                    const MacroInfo& macro) {
  sources_ = &sources;
  name_locations_.insert(name_location);
  outermost_expansions_.insert(sources.getExpansionLoc(name_location));
  for (const Token& token : macro.tokens()) body_tokens_.insert(token.getLocation());
  // The build may give a macro with parameters any code, and an empty one any specifier or clause.
  if (macro.isFunctionLike()) {
    call_expansions_.insert(sources.getExpansionLoc(name_location));
  } else if (macro.tokens_empty()) {
    variable_expansions_.insert(sources.getExpansionLoc(name_location));
  }
}

void BuildDependence::index_types(ASTContext& context, const std::string& root) {
  if (name_locations_.empty()) return;
  // A type that is found late can change an earlier result, so repeat until none is found.
  TypeIndexer indexer{*this, root};
  do {
    results_.clear();
    indexer.TraverseDecl(context.getTranslationUnitDecl());
  } while (std::exchange(indexer.has_changed, false));
}

void BuildDependence::mark_overridable_code(std::span<Function* const> functions) const {
  for (const auto* expansions : {&call_expansions_, &variable_expansions_}) {
    for (const SourceLocation expansion : *expansions) {
      const std::string file = get_real_path(*sources_, expansion);
      const std::size_t offset = sources_->getFileOffset(expansion);
      const int line = static_cast<int>(sources_->getExpansionLineNumber(expansion));
      for (Function* function : functions) {
        if (function->file != file || line < function->line || line > function->last_line) continue;
        // A variable that the build substitutes could alias anything in the function.
        function->has_unknown_effects |= expansions == &variable_expansions_;
        find_statement_at(function->body, offset).side_effects |= unknown_code;
      }
    }
  }
}

bool BuildDependence::is_overridable(SourceLocation location) {
  if (name_locations_.empty() || !location.isMacroID()) return false;
  return memoise_result(location_results_, location, [&] {
    // A pasted or stringified token has lost its origin.
    if (sources_->isWrittenInScratchSpace(sources_->getSpellingLoc(location)))
      return outermost_expansions_.contains(sources_->getExpansionLoc(location));
    const SourceLocation use = sources_->getImmediateExpansionRange(location).getBegin();
    return name_locations_.contains(use) || is_overridable(use) ||
           (sources_->isMacroArgExpansion(location) &&
            is_overridable(sources_->getImmediateSpellingLoc(location)));
  });
}

bool BuildDependence::is_overridable(const Expr* expression) {
  return !name_locations_.empty() && has_overridable_value(expression);
}

bool BuildDependence::is_overridable(QualType type) {
  if (name_locations_.empty() || type.isNull()) return false;
  const Type* canonical = type.getCanonicalType().getTypePtr();
  if (written_types_.contains(canonical)) return true;
  return memoise_result(results_, static_cast<const void*>(canonical), [&] {
    if (const auto* array = dyn_cast<ArrayType>(canonical))
      return is_overridable(array->getElementType());
    if (const auto* complex = dyn_cast<ComplexType>(canonical))
      return is_overridable(complex->getElementType());
    const RecordDecl* record = canonical->getAsRecordDecl();
    if (record == nullptr || (record = record->getDefinition()) == nullptr) return false;
    if (const auto* derived = dyn_cast<CXXRecordDecl>(record);
        derived != nullptr && llvm::any_of(derived->bases(), [&](const CXXBaseSpecifier& base) {
          return is_overridable(base.getType());
        }))
      return true;
    return llvm::any_of(record->fields(), [&](const FieldDecl* field) {
      return is_overridable(field->getType()) ||
             (field->isBitField() && is_overridable(field->getBitWidth()));
    });
  });
}

bool BuildDependence::has_overridable_value(const Stmt* statement) {
  return statement != nullptr && memoise_result(results_, static_cast<const void*>(statement), [&] {
           // The begin and end of an operator are those of its operands, and slow to find.
           const auto* expression = dyn_cast<Expr>(statement);
           return (expression != nullptr && is_overridable(expression->getExprLoc())) ||
                  has_overridable_operand(statement) ||
                  llvm::any_of(statement->children(),
                               [&](const Stmt* child) { return has_overridable_value(child); });
         });
}

// Follows the operands of `statement` that are not among its children.
bool BuildDependence::has_overridable_operand(const Stmt* statement) {
  if (const auto* reference = dyn_cast<DeclRefExpr>(statement))
    return has_overridable_value(reference->getDecl());
  if (const auto* member = dyn_cast<MemberExpr>(statement)) {
    // The size() of a std::array has no body here, since the library's bodies are not parsed.
    const auto* method = dyn_cast<CXXMethodDecl>(member->getMemberDecl());
    return has_overridable_value(member->getMemberDecl()) ||
           (method != nullptr && method->isConstexpr() &&
            is_overridable(method->getFunctionObjectParameterType()));
  }
  if (const auto* size = dyn_cast<UnaryExprOrTypeTraitExpr>(statement))
    return is_overridable(size->getTypeOfArgument());
  if (const auto* offset = dyn_cast<OffsetOfExpr>(statement))
    return is_overridable(offset->getTypeSourceInfo()->getType());
  if (const auto* argument = dyn_cast<CXXDefaultArgExpr>(statement))
    return has_overridable_value(argument->getExpr());
  if (const auto* initialiser = dyn_cast<CXXDefaultInitExpr>(statement))
    return has_overridable_value(initialiser->getExpr());
  if (const auto* opaque = dyn_cast<OpaqueValueExpr>(statement))
    return has_overridable_value(opaque->getSourceExpr());
  if (const auto* construction = dyn_cast<CXXConstructExpr>(statement))
    return has_overridable_value(construction->getConstructor());
  if (const auto* call = dyn_cast<CallExpr>(statement)) {
    const FunctionDecl* callee = call->getDirectCallee();
    return callee != nullptr && callee->isConstexpr() &&
           llvm::any_of(call->arguments(), [&](const Expr* argument) {
             return !argument->getType()->isScalarType() && is_overridable(argument->getType());
           });
  }
  return has_overridable_template_argument_ && isa<SubstNonTypeTemplateParmExpr>(statement);
}

bool BuildDependence::has_overridable_value(const Decl* declaration) {
  return memoise_result(results_, static_cast<const void*>(declaration), [&] {
    if (const auto* enumerator = dyn_cast<EnumConstantDecl>(declaration)) {
      // An enumerator with no initialiser continues from the previous one, so settle them in order.
      bool result = false;
      for (const auto* sibling : cast<EnumDecl>(enumerator->getDeclContext())->enumerators()) {
        if (sibling->getInitExpr() != nullptr)
          result = has_overridable_value(sibling->getInitExpr());
        results_[sibling] = result;
      }
      return results_[declaration];
    }
    if (const auto* variable = dyn_cast<VarDecl>(declaration)) {
      const QualType type = variable->getType();
      return !isa<ParmVarDecl>(variable) &&
             (type->isReferenceType() || type.isConstant(variable->getASTContext())) &&
             has_overridable_value(variable->getAnyInitializer());
    }
    const auto* function = dyn_cast<FunctionDecl>(declaration);
    if (function == nullptr || !function->isConstexpr()) return false;
    const auto* constructor = dyn_cast_or_null<CXXConstructorDecl>(function->getDefinition());
    return has_overridable_value(function->getBody()) ||
           (constructor != nullptr &&
            llvm::any_of(constructor->inits(), [&](const CXXCtorInitializer* initialiser) {
              return has_overridable_value(initialiser->getInit());
            }));
  });
}

}  // namespace kappa::source_mapper
