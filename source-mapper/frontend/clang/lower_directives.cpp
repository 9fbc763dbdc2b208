// OpenMP directives and their clauses. One that is not listed here has unknown effects.
#include <clang/AST/ExprOpenMP.h>
#include <clang/AST/StmtOpenMP.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>
#include <llvm/ADT/StringExtras.h>

#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;

namespace {

std::uint32_t get_directive_side_effects(const OMPExecutableDirective* directive) {
  using namespace llvm::omp;
  switch (directive->getDirectiveKind()) {
    case OMPD_simd:
      return 0;
    case OMPD_parallel:
    case OMPD_parallel_for:
    case OMPD_parallel_for_simd:
    case OMPD_parallel_sections:
    case OMPD_parallel_master:
    case OMPD_parallel_masked:
    case OMPD_parallel_loop:
    case OMPD_for:
    case OMPD_for_simd:
    case OMPD_loop:
    case OMPD_sections:
    case OMPD_section:
    case OMPD_single:
    case OMPD_scope:
    case OMPD_barrier:
    case OMPD_ordered:
      return synchronises_team;
    case OMPD_master:
    case OMPD_masked:
      return synchronises_team | queries_thread_id;
    case OMPD_critical:
    case OMPD_atomic:
    case OMPD_flush:
      return synchronises_team | excludes_threads;
    case OMPD_task:
    case OMPD_taskloop:
    case OMPD_taskloop_simd:
    case OMPD_taskgroup:
    case OMPD_taskwait:
    case OMPD_taskyield:
      return synchronises_team | creates_tasks;
    case OMPD_cancel:
    case OMPD_cancellation_point:
      return synchronises_team | cancels;
    default:
      return synchronises_team | unknown_code;
  }
}

// The operator of a predefined reduction, or nothing.
std::string get_reduction_operation(const OMPReductionClause* clause) {
  const DeclarationName name = clause->getNameInfo().getName();
  const bool is_user_defined = llvm::any_of(clause->reduction_ops(), [](const Expr* combiner) {
    return isa_and_nonnull<CallExpr>(combiner);
  });
  if (is_user_defined || (clause->getModifier() != OMPC_REDUCTION_unknown &&
                          clause->getModifier() != OMPC_REDUCTION_default)) {
    return {};
  }
  if (name.isIdentifier()) return name.getAsString();
  const OverloadedOperatorKind kind = name.getCXXOverloadedOperator();
  return kind == OO_Minus ? "+" : getOperatorSpelling(kind);
}

Clause::Schedule get_schedule(const OMPScheduleClause* clause) {
  switch (clause->getScheduleKind()) {
    case OMPC_SCHEDULE_dynamic:
      return Clause::Schedule::dynamic;
    case OMPC_SCHEDULE_guided:
      return Clause::Schedule::guided;
    case OMPC_SCHEDULE_runtime:
      return Clause::Schedule::runtime;
    case OMPC_SCHEDULE_auto:
      return Clause::Schedule::automatic;
    default:
      return Clause::Schedule::fixed;
  }
}

Clause::Kind get_clause_kind(const OMPClause* clause) {
  using namespace llvm::omp;
  using Kind = Clause::Kind;
  switch (clause->getClauseKind()) {
    case OMPC_num_threads:
    case OMPC_proc_bind:
    case OMPC_default:
    case OMPC_if:
    case OMPC_simdlen:
    case OMPC_safelen:
    case OMPC_aligned:
    case OMPC_hint:
    case OMPC_update:
    case OMPC_read:
    case OMPC_write:
    case OMPC_capture:
    case OMPC_seq_cst:
    case OMPC_relaxed:
      return Kind::team_setting;
    case OMPC_shared:
      return Kind::shared;
    case OMPC_private:
      return Kind::private_copy;
    case OMPC_firstprivate:
      return Kind::firstprivate;
    case OMPC_lastprivate:
      return cast<OMPLastprivateClause>(clause)->getKind() == OMPC_LASTPRIVATE_unknown
                 ? Kind::lastprivate
                 : Kind::unmodelled;
    case OMPC_reduction:
      return get_reduction_operation(cast<OMPReductionClause>(clause)).empty() ? Kind::unmodelled
                                                                               : Kind::reduction;
    case OMPC_copyin:
      return Kind::copyin;
    case OMPC_copyprivate:
      return Kind::copyprivate;
    case OMPC_schedule:
      return Kind::schedule;
    case OMPC_collapse:
      return Kind::collapse;
    case OMPC_nowait:
      return clause->children().empty() ? Kind::nowait : Kind::unmodelled;
    case OMPC_linear:
      return Kind::linear;
    case OMPC_bind:
      return Kind::bind;
    default:
      return Kind::unmodelled;
  }
}

// Whether `clause`, though it blocks patches of its own directive, has no effects other than
// accesses to its operands.
bool has_only_operand_effects(const OMPClause* clause) {
  return isa<OMPOrderedClause, OMPLinearClause, OMPDependClause, OMPDoacrossClause, OMPUntiedClause,
             OMPFinalClause, OMPMergeableClause, OMPPriorityClause, OMPGrainsizeClause,
             OMPNumTasksClause, OMPNogroupClause, OMPFilterClause, OMPFlushClause,
             OMPLastprivateClause, OMPOrderClause, OMPBindClause, OMPCompareClause>(clause);
}

}  // namespace

Clause Lowering::lower_clause(const OMPClause* clause) {
  Statement& statement = *statement_;
  Clause lowered{.kind = get_clause_kind(clause),
                 .name = llvm::omp::getOpenMPClauseName(clause->getClauseKind()).str(),
                 .is_implicit = clause->isImplicit()};
  if (!lowered.is_implicit) {
    lowered.span = get_byte_range({clause->getBeginLoc(), lowered.kind == Clause::Kind::nowait
                                                              ? clause->getBeginLoc()
                                                              : clause->getEndLoc()});
    lowered.text = lowered.span.get_text(sources_.getBufferData(file_));
  }
  if (const auto* reduction = dyn_cast<OMPReductionClause>(clause))
    lowered.operation = get_reduction_operation(reduction);
  if (const auto* schedule = dyn_cast<OMPScheduleClause>(clause)) {
    lowered.schedule = get_schedule(schedule);
    lowered.has_chunk = schedule->getChunkSize() != nullptr;
  }
  if (const auto* collapse = dyn_cast<OMPCollapseClause>(clause)) {
    const auto count = get_constant(lower_without_effects(collapse->getNumForLoops()));
    lowered.loop_count = static_cast<int>(count.value_or(1));
    if (!count) lowered.kind = Clause::Kind::unmodelled;
  }
  if (const auto* bind = dyn_cast<OMPBindClause>(clause))
    lowered.binds_to_parallel = bind->getBindKind() == OMPC_BIND_parallel;
  if (!lowered.is_modelled() && !has_only_operand_effects(clause))
    statement.side_effects |= unknown_code;

  // The step is not among the clause's children.
  if (const auto* linear = dyn_cast<OMPLinearClause>(clause);
      linear && linear->getStep() != nullptr)
    lower_rvalue(linear->getStep());
  const bool writes_operands =
      isa<OMPReductionClause, OMPLastprivateClause, OMPLinearClause, OMPCopyprivateClause>(clause);
  const bool copies_operands =
      writes_operands || isa<OMPPrivateClause, OMPFirstprivateClause, OMPCopyinClause>(clause);
  for (const Stmt* child : clause->children()) {
    const auto* operand = dyn_cast_or_null<Expr>(child);
    if (operand == nullptr) continue;
    const VarDecl* named_variable = get_named_variable(operand);
    // Clang moves a clause's expression, or a member that it names, into a variable of its own.
    if (named_variable != nullptr && isa<OMPCapturedExprDecl>(named_variable) &&
        named_variable->hasInit()) {
      operand = named_variable->getInit();
      named_variable = nullptr;
    }
    lowered.has_side_effects |= operand->HasSideEffects(context_);
    const Term term = lower_expression(operand);
    if (const auto* section = dyn_cast<ArraySectionExpr>(operand->IgnoreParenImpCasts())) {
      if (const VarDecl* base = get_named_variable(section->getBase()))
        lowered.section_bases.push_back(get_variable(base));
    } else if (named_variable != nullptr &&
               get_addressed_variable(term) == get_variable(named_variable)) {
      lowered.variables.push_back(get_variable(named_variable));
    } else if (copies_operands && lowered.is_modelled()) {
      // A copy of a member, a reference or a capture is not a variable of the analysis.
      lowered.kind = Clause::Kind::unmodelled;
    }
    if (operand->isGLValue() && !isa<OMPPrivateClause, OMPSharedClause>(clause))
      statement.accesses.push_back({term != nullptr ? term : terms_.make_unknown_pointer(), nullptr,
                                    writes_operands, line_});
    // Each thread constructs and destroys its copy.
    if (copies_operands && !operand->getType()->isPlaceholderType() &&
        is_opaque(operand->getType(), false)) {
      statement.side_effects |= unknown_code;
      escape_pointer(term);
    }
  }
  return lowered;
}

// From the first word after `omp` to the last word of the name, or to the end of a label.
ByteRange Lowering::find_directive_name(const OMPExecutableDirective* node) const {
  const LangOptions& language = context_.getLangOpts();
  const StringRef name = llvm::omp::getOpenMPDirectiveName(node->getDirectiveKind());
  llvm::SmallVector<StringRef> expected{"pragma", "omp"};
  name.split(expected, ' ');
  const auto* critical = dyn_cast<OMPCriticalDirective>(node);
  if (critical != nullptr && !critical->getDirectiveName().getName().isEmpty())
    expected.append({"(", "", ")"});
  ByteRange range;
  SourceLocation location = node->getBeginLoc();
  for (const auto& [index, word] : llvm::enumerate(expected)) {
    const auto token = Lexer::findNextToken(location, sources_, language);
    if (!token || (!word.empty() && Lexer::getSpelling(*token, sources_, language) != word))
      return {};
    location = token->getLocation();
    if (index == 2) range.begin = sources_.getFileOffset(location);
    range.end = sources_.getFileOffset(location) + token->getLength();
  }
  return range;
}

void Lowering::lower_directive(const OMPExecutableDirective* node) {
  Statement& statement = *statement_;
  statement.kind = Statement::Kind::directive;
  statement.side_effects |= get_directive_side_effects(node);
  Directive directive{.name = llvm::omp::getOpenMPDirectiveName(node->getDirectiveKind()).str(),
                      .last_line = get_line(node->getEndLoc())};
  for (const StringRef keyword : llvm::split(directive.name, ' '))
    directive.leaves.push_back(parse_directive_kind(keyword));
  if (node->getBeginLoc().isFileID() && node->getEndLoc().isFileID() && !statement.span.empty()) {
    directive.span = {sources_.getFileOffset(node->getBeginLoc()),
                      sources_.getFileOffset(node->getEndLoc())};
    directive.name_span = find_directive_name(node);
  }
  if (const auto* critical = dyn_cast<OMPCriticalDirective>(node))
    directive.label = critical->getDirectiveName().getAsString();
  for (const OMPClause* clause : node->clauses()) {
    if (clause != nullptr) directive.clauses.push_back(lower_clause(clause));
  }
  statement.directive = std::move(directive);
  if (!node->isStandaloneDirective() && node->hasAssociatedStmt()) lower_child(node->getRawStmt());
  // The counters of `simd` and `loop` are implicitly linear or lastprivate.
  const auto* loop = dyn_cast<OMPLoopDirective>(node);
  if (loop == nullptr || !(statement.directive->has_leaf(Directive::Kind::simd) ||
                           statement.directive->has_leaf(Directive::Kind::generic_loop)))
    return;
  for (const Expr* counter : loop->counters()) {
    const VarDecl* named = get_named_variable(counter);
    if (named != nullptr && !declares_variable(statement, get_variable(named)))
      add_access(lower_expression(counter), counter->getType(), true);
  }
}

}  // namespace kappa::source_mapper
