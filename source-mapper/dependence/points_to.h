// Flow-insensitive, context-insensitive points-to analysis of the parsed program.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "source-mapper/dependence/allocator_detector.h"
#include "source-mapper/dependence/work_budget.h"
#include "source-mapper/ir/program.h"

namespace kappa::source_mapper {

/// A variable or an allocation, or a field in one. All elements of an array are one cell.
using Cell = std::uint32_t;
using Cells = std::vector<Cell>;  // sorted

/// Queries are cached, so no method is thread-safe.
class PointsTo {
 public:
  /// Solves the analysis. Unless `is_closed`, unanalysed code may call the program's external
  /// functions and use its globals. The constructor and the queries throw BudgetExceeded.
  PointsTo(Program& program, bool is_closed, WorkBudget& budget);

  /// Returns the cells that `pointer` may point to.
  const Cells& get_targets(Term pointer);
  /// Returns the cells that `access` may read or write. If it goes through a source-level pointer
  /// with no known target, the result is a cell that overlaps all others.
  const Cells& get_accessed_cells(const Access& access);
  bool may_overlap(Cell first, Cell second) const;
  bool may_overlap(const Cells& first, const Cells& second) const;
  /// Returns the variable or allocation that contains `cell`.
  const Variable& get_object(Cell cell) const { return *cells_[cell].object; }

  /// Whether any pointer may point into `variable`.
  bool is_pointed_to(const Variable* variable) const;
  /// Whether unanalysed code may access `variable`.
  bool is_escaped(const Variable* variable) const { return escaped_.contains(variable); }
  /// Whether the pointer stored at `address` points only to memory that was allocated for it, or
  /// that it swapped with another sole owner. Two sole owners never point into the same allocation.
  bool is_sole_owner(Term address);
  /// Whether all calls to `function` are known.
  bool has_known_callers(const Function& function) const;
  /// Returns the escaped objects, and those that are reachable through pointers from an object that
  /// `is_root` accepts.
  std::unordered_set<const Variable*> find_reachable(
      const std::function<bool(const Variable*)>& is_root);

 private:
  struct Node {
    const Variable* object;
    std::vector<const Field*> path;
    Cells contents;
    bool is_saturated = false;  // it exceeded `max_targets`, and its targets have escaped
  };

  void collect_flows(const Function& function);
  void collect_flows(const Call& call);
  bool is_fresh_allocation(Term value) const;
  void solve_flows();
  void apply_flow(const ValueFlow& flow);
  void store_targets(Cell destination, const Cells& values);
  void mark_escaped(const Variable* object);
  void add_reader(const Variable* object);
  void schedule_readers(const Variable* object);
  void find_shared_pointers();

  Cell intern_cell(const Variable* object, std::vector<const Field*> path = {});
  Cell get_field_cell(Cell outer, const Field* field);
  Cell widen_to_array(Cell start);
  Cell widen_to_allocation(Cell start);
  bool fits_in_cell(Cell start, const Access& access);
  Cells evaluate_pointer(Term pointer);
  Cells add_relocated_cells(Cells values);

  Program& program_;
  Terms& terms_;
  bool is_closed_;
  WorkBudget& budget_;
  AllocatorDetector allocators_;
  std::vector<ValueFlow> flows_;
  std::vector<Node> cells_;
  std::map<std::pair<const Variable*, std::vector<const Field*>>, Cell> cell_by_path_;
  std::unordered_map<const Variable*, Cells> nonempty_cells_;  // by object
  std::unordered_set<const Variable*> escaped_;
  std::unordered_set<const Variable*> pointed_to_;
  /// The moves and swaps out of each object: the source cell, the destination cell, and whether the
  /// whole object moves and not only a container's elements.
  std::unordered_map<const Variable*, std::set<std::tuple<Cell, Cell, bool>>> moves_;
  std::set<Term> fresh_results_;
  std::unordered_map<const Variable*, Cells> shared_;  // cells that are not sole owners
  Cell unknown_;
  Cell universal_;

  // The solver's worklist. A flow is applied again when an object that it read changes.
  std::set<std::size_t> scheduled_flows_;
  std::unordered_map<const Variable*, std::set<std::size_t>> readers_;
  std::optional<std::size_t> current_flow_;

  std::unordered_map<Term, Cells> targets_;
  std::map<std::pair<Term, Term>, Cells> accessed_cells_;
};

}  // namespace kappa::source_mapper
