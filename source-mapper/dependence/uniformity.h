// Proves that all ranks reach a statement equally often and in the same order.
#pragma once

#include "source-mapper/dependence/effects.h"

namespace kappa::source_mapper {

/// A value is uniform if it is computed only from uniform values, under uniform control. Constants
/// and the program's arguments are uniform, as are the world's size and the results of its
/// MPI_Allreduce, MPI_Allgather and MPI_Bcast. Everything else varies by rank.
class Uniformity {
 public:
  /// Analyses the whole program, which must be closed.
  explicit Uniformity(EffectAnalysis& effects);

  /// Whether some ranks may reach `statement` when others do not.
  bool is_divergent(const Statement& statement) const;

 private:
  void visit_statement(const Statement& statement, bool is_divergent);
  bool reads_varying(const Statement& statement);
  bool is_varying(const Cells& cells);
  bool is_varying(Term term);
  void mark_varying(const Cells& cells);
  void mark_exit(const Statement& exit);
  void visit_call(const Call& call, bool is_divergent);

  EffectAnalysis& effects_;
  PointsTo& pointers_;
  std::map<const Variable*, Cells> varying_;  // by object
  std::set<const Statement*> divergent_;
  std::set<const Function*> divergent_functions_;
  bool has_changed_ = false;
};

}  // namespace kappa::source_mapper
