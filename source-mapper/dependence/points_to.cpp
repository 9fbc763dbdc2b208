// Andersen's analysis, field-sensitive, with a separate object for each call of an allocation
// wrapper.
#include "source-mapper/dependence/points_to.h"

#include <algorithm>
#include <utility>

#include "source-mapper/dependence/polynomial.h"

namespace kappa::source_mapper {
namespace {

constexpr std::size_t max_fields = 5;
// A pointer with more targets is taken to point to anything that has escaped, which keeps the
// solution linear in the size of the program.
constexpr std::size_t max_targets = 128;

bool merge_cells(Cells& destination, const Cells& additions) {
  if (std::ranges::includes(destination, additions)) return false;
  Cells merged;
  std::ranges::set_union(destination, additions, std::back_inserter(merged));
  destination = std::move(merged);
  return true;
}

void sort_unique(Cells& cells) {
  std::ranges::sort(cells);
  cells.erase(std::ranges::unique(cells).begin(), cells.end());
}

bool is_prefix(const std::vector<const Field*>& start, const std::vector<const Field*>& path) {
  return start.size() <= path.size() && std::equal(start.begin(), start.end(), path.begin());
}

// Whether `address` is loaded from a pointer of the source, and not from the analysis' own records.
bool uses_source_pointer(Term address) {
  while (address->op == Op::field || address->op == Op::offset) address = address->left;
  if (address->op != Op::load) return false;
  const Variable* variable = get_addressed_variable(address->left);
  return !(variable != nullptr && variable->is_internal) && !is_request_field(address->left);
}

}  // namespace

PointsTo::PointsTo(Program& program, bool is_closed, WorkBudget& budget)
    : program_{program},
      terms_{program.terms},
      is_closed_{is_closed},
      budget_{budget},
      allocators_{program, budget},
      unknown_{intern_cell(terms_.make_unknown_pointer()->variable)},
      universal_{
          intern_cell(terms_.declare_symbol("(universal)", {"unknown", Variable::Kind::unknown}))} {
  escaped_.insert(cells_[unknown_].object);
  bool calls_unanalysed_code = !is_closed;
  for (const auto& [key, function] : program.functions) {
    collect_flows(*function);
    for_each_call(function->body, [&](const Call& call) {
      calls_unanalysed_code |= call.target == Call::Target::user && !call.is_inlined &&
                               program.find_callee(call) == nullptr;
    });
  }
  for (const auto& [global, is_defined] : program.globals) {
    if (global->is_external && (calls_unanalysed_code || !is_defined)) mark_escaped(global);
  }
  solve_flows();
  for (const Node& node : cells_) {
    for (const Cell target : node.contents) pointed_to_.insert(cells_[target].object);
  }
  find_shared_pointers();
}

void PointsTo::solve_flows() {
  for (std::size_t index = 0; index < flows_.size(); ++index) scheduled_flows_.insert(index);
  // Sweeps in flow order, so that many stores to one object reschedule its readers only once.
  for (std::size_t index = 0; !scheduled_flows_.empty();) {
    auto next = scheduled_flows_.lower_bound(index);
    if (next == scheduled_flows_.end()) next = scheduled_flows_.begin();
    current_flow_ = *next;
    index = *next + 1;
    scheduled_flows_.erase(next);
    apply_flow(flows_[*current_flow_]);
  }
  current_flow_.reset();
  readers_.clear();
}

void PointsTo::add_reader(const Variable* object) {
  if (current_flow_) readers_[object].insert(*current_flow_);
}

void PointsTo::schedule_readers(const Variable* object) {
  const auto readers = readers_.find(object);
  if (readers == readers_.end()) return;
  budget_.charge_steps(readers->second.size());
  scheduled_flows_.merge(readers->second);
  readers_.erase(readers);
}

bool PointsTo::has_known_callers(const Function& function) const {
  return function.name != "main" && !program_.indirect_callees.contains(function.key) &&
         (is_closed_ || !function.is_external) && !function.has_unknown_effects;
}

void PointsTo::collect_flows(const Function& function) {
  if (!has_known_callers(function) && function.result != nullptr) {
    for (const Variable* parameter : function.parameters) {
      flows_.push_back({terms_.make_address(parameter), terms_.make_unknown_pointer()});
    }
    flows_.push_back(
        {terms_.make_unknown_pointer(), terms_.make_load(terms_.make_address(function.result))});
  }
  walk_statements(function.body, [&](const Statement& statement) {
    for (const ValueFlow& flow : statement.flows) {
      if (may_be_address(flow.value) && flow.destination != nullptr) flows_.push_back(flow);
    }
    for (const Call& call : statement.calls) collect_flows(call);
  });
}

void PointsTo::collect_flows(const Call& call) {
  if (call.is_inlined) return;
  if (call.target == Call::Target::library) {
    if (call.result == nullptr) return;
    const auto& flows = call.statement->flows;
    budget_.charge_steps(flows.size() / 16);
    const auto targets_result = [&](const ValueFlow& flow) {
      return flow.destination == call.result;
    };
    if (std::ranges::count_if(flows, targets_result) == 1 &&
        is_fresh_allocation(std::ranges::find_if(flows, targets_result)->value)) {
      fresh_results_.insert(call.result);
    }
    return;
  }
  const Function* callee = program_.find_callee(call);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const Argument& argument = call.arguments[i];
    const bool by_value = argument.passing == Argument::Passing::value;
    if (!may_be_address(argument.value)) continue;
    if (callee != nullptr && i < callee->parameters.size()) {
      flows_.push_back(
          {terms_.make_address(callee->parameters[i]), argument.value,
           by_value && argument.is_movable ? ValueFlow::Kind::move : ValueFlow::Kind::copy});
    }
    const bool is_unanalysed =
        callee == nullptr || callee->has_unknown_effects || i >= callee->parameters.size();
    if (is_unanalysed && (!by_value || argument.holds_pointers))
      flows_.push_back({terms_.make_unknown_pointer(), argument.value});
  }
  if (call.result == nullptr || !(call.result_holds_pointers || call.is_result_movable)) return;
  if (callee == nullptr || callee->has_unknown_effects) {
    flows_.push_back({call.result, terms_.make_unknown_pointer()});
  } else if (!call.is_result_movable && allocators_.is_allocator(*callee)) {
    flows_.push_back({call.result, terms_.make_address(terms_.declare_temporary(
                                       "", Variable::Kind::heap, "memory"))});
    fresh_results_.insert(call.result);
  } else {
    flows_.push_back({call.result, terms_.make_load(terms_.make_address(callee->result)),
                      call.is_result_movable ? ValueFlow::Kind::move : ValueFlow::Kind::copy});
  }
}

bool PointsTo::is_fresh_allocation(Term value) const {
  if (value == nullptr) return false;
  if (value->op == Op::load) return fresh_results_.contains(value->left);
  return value->op == Op::variable && value->variable->kind == Variable::Kind::heap;
}

Cell PointsTo::intern_cell(const Variable* object, std::vector<const Field*> path) {
  const auto [entry, is_new] =
      cell_by_path_.try_emplace({object, path}, static_cast<Cell>(cells_.size()));
  if (is_new) cells_.push_back({object, std::move(path), {}});
  return entry->second;
}

Cell PointsTo::get_field_cell(Cell outer, const Field* field) {
  if (outer == unknown_ || field->is_row) return outer;
  std::vector<const Field*> path = cells_[outer].path;
  // A record cannot contain itself, so a repeated owner means that a cast returned to the outer
  // record.
  for (std::size_t index = path.size(); index > 0 && !is_elements_field(path[index - 1]); --index) {
    if (path[index - 1]->owner == field->owner) path.resize(index - 1);
  }
  if (path.size() < max_fields) path.push_back(field);
  return intern_cell(cells_[outer].object, std::move(path));
}

// Pointer arithmetic stays in an array, but runs from one scalar member into the next.
Cell PointsTo::widen_to_array(Cell start) {
  std::vector<const Field*> path = cells_[start].path;
  while (!path.empty() && !path.back()->is_array) path.pop_back();
  return intern_cell(cells_[start].object, std::move(path));
}

// The elements of a container are an allocation of their own.
Cell PointsTo::widen_to_allocation(Cell start) {
  std::vector<const Field*> path = cells_[start].path;
  while (!path.empty() && !is_elements_field(path.back())) path.pop_back();
  return intern_cell(cells_[start].object, std::move(path));
}

bool PointsTo::fits_in_cell(Cell start, const Access& access) {
  const std::vector<const Field*>& path = cells_[start].path;
  if (path.empty() || is_elements_field(path.back())) return true;
  const auto [base, offset] = terms_.split_address(access.address, RowBounds::ignored);
  // Through a pointer, the position in the member is not known.
  const bool names_member = base->op == Op::field && base->field == path.back();
  return fits_in_field(*path.back(), names_member ? offset : nullptr, access.bytes);
}

Cells PointsTo::evaluate_pointer(Term pointer) {
  if (pointer == nullptr) return {};
  if (pointer->op == Op::variable) return {intern_cell(pointer->variable)};
  if (pointer->op == Op::select) {
    Cells merged = evaluate_pointer(pointer->right->left);
    merge_cells(merged, evaluate_pointer(pointer->right->right));
    return merged;
  }
  if (!may_be_address(pointer)) return {};
  Cells result;
  for (const Cell source : evaluate_pointer(pointer->left)) {
    if (pointer->op == Op::field) {
      result.push_back(get_field_cell(source, pointer->field));
    } else if (pointer->op == Op::offset) {
      result.push_back(is_unbounded_size(pointer->right) ? widen_to_allocation(source)
                                                         : widen_to_array(source));
    } else {
      add_reader(cells_[source].object);
      if (escaped_.contains(cells_[source].object)) result.push_back(unknown_);
      for (const Cell stored_cell : nonempty_cells_[cells_[source].object]) {
        if (may_overlap(source, stored_cell)) result.append_range(cells_[stored_cell].contents);
      }
    }
  }
  budget_.charge_steps(result.size() + 1);
  sort_unique(result);
  return result;
}

// A pointer into a container follows the storage when that is moved or swapped.
Cells PointsTo::add_relocated_cells(Cells values) {
  for (const Cell value : Cells{values}) {
    add_reader(cells_[value].object);
    const auto moves = moves_.find(cells_[value].object);
    if (moves == moves_.end()) continue;
    budget_.charge_steps(moves->second.size());
    for (const auto& [source, to, moves_whole_object] : moves->second) {
      const std::vector<const Field*> path = cells_[value].path;
      const bool is_inside = is_prefix(cells_[source].path, path);
      const std::vector<const Field*> suffix{
          path.begin() + (is_inside ? cells_[source].path.size() : 0), path.end()};
      if (!may_overlap(source, value) ||
          !(moves_whole_object || std::ranges::any_of(suffix, is_elements_field)))
        continue;
      Cell moved = to;
      for (const Field* field : suffix) moved = is_inside ? get_field_cell(moved, field) : moved;
      merge_cells(values, {moved});
    }
  }
  return values;
}

void PointsTo::apply_flow(const ValueFlow& flow) {
  const Cells destinations = evaluate_pointer(flow.destination);
  if (flow.value->op != Op::load) {
    const Cells values = evaluate_pointer(flow.value);
    for (const Cell to : destinations) store_targets(to, values);
    return;
  }
  // A record is copied field by field.
  for (const Cell source : evaluate_pointer(flow.value->left)) {
    const Variable* object = cells_[source].object;
    add_reader(object);
    for (const Cell to : destinations) {
      budget_.charge_steps(nonempty_cells_[object].size() + 1);
      if (flow.kind != ValueFlow::Kind::copy &&
          moves_[object].emplace(source, to, flow.kind == ValueFlow::Kind::move).second) {
        schedule_readers(object);
      }
      if (escaped_.contains(object)) store_targets(to, {unknown_});
      for (const Cell stored_cell : Cells{nonempty_cells_[object]}) {
        if (!may_overlap(source, stored_cell)) continue;
        Cell destination_field = to;
        const std::vector<const Field*> path = cells_[stored_cell].path;
        const bool is_inside = is_prefix(cells_[source].path, path);
        for (std::size_t i = cells_[source].path.size(); is_inside && i < path.size(); ++i)
          destination_field = get_field_cell(destination_field, path[i]);
        store_targets(destination_field, Cells{cells_[stored_cell].contents});
      }
    }
  }
}

void PointsTo::store_targets(Cell destination, const Cells& values) {
  if (values.empty()) return;
  const Variable* object = cells_[destination].object;
  add_reader(object);
  // A move may follow a move, so relocation repeats until it adds nothing.
  Cells added = values;
  for (std::size_t previous_size = 0; previous_size != added.size();) {
    previous_size = added.size();
    added = add_relocated_cells(std::move(added));
  }
  budget_.charge_steps(added.size() + cells_[destination].contents.size() / 16);
  if (destination != unknown_ && !cells_[destination].is_saturated &&
      merge_cells(cells_[destination].contents, added)) {
    merge_cells(nonempty_cells_[object], {destination});
    schedule_readers(object);
    add_reader(object);
    if (cells_[destination].contents.size() > max_targets) {
      added = std::exchange(cells_[destination].contents, {unknown_});
      cells_[destination].is_saturated = true;
    }
  }
  if (!escaped_.contains(object) && !cells_[destination].is_saturated) return;
  for (const Cell value : added) mark_escaped(cells_[value].object);
}

void PointsTo::mark_escaped(const Variable* object) {
  for (std::vector<const Variable*> pending{object}; !pending.empty();) {
    const Variable* next = pending.back();
    pending.pop_back();
    if (!escaped_.insert(next).second) continue;
    schedule_readers(next);
    for (const Cell stored_cell : nonempty_cells_[next]) {
      for (const Cell target : cells_[stored_cell].contents)
        pending.push_back(cells_[target].object);
    }
  }
}

void PointsTo::find_shared_pointers() {
  bool has_changed = false;
  const auto mark_shared = [&](Term address) {
    for (const Cell to : get_targets(address))
      has_changed |= merge_cells(shared_[cells_[to].object], {to});
  };
  std::vector<const ValueFlow*> swaps;
  for (const ValueFlow& flow : flows_) {
    if (flow.kind == ValueFlow::Kind::swap) {
      swaps.push_back(&flow);
    } else if (!is_fresh_allocation(flow.value) && !get_targets(flow.value).empty()) {
      mark_shared(flow.destination);
    }
  }
  do {
    has_changed = false;
    budget_.charge_steps(swaps.size());
    for (const ValueFlow* swap : swaps) {
      if (!is_sole_owner(swap->value->left)) mark_shared(swap->destination);
    }
  } while (has_changed);
}

std::unordered_set<const Variable*> PointsTo::find_reachable(
    const std::function<bool(const Variable*)>& is_root) {
  std::unordered_set<const Variable*> reachable = escaped_;
  std::vector<const Variable*> pending;
  for (const auto& [object, object_cells] : nonempty_cells_) {
    if (is_root(object)) pending.push_back(object);
  }
  budget_.charge_steps(nonempty_cells_.size() + escaped_.size());
  while (!pending.empty()) {
    const Variable* next = pending.back();
    pending.pop_back();
    for (const Cell stored_cell : nonempty_cells_[next]) {
      for (const Cell target : cells_[stored_cell].contents) {
        if (reachable.insert(cells_[target].object).second)
          pending.push_back(cells_[target].object);
      }
    }
  }
  return reachable;
}

bool PointsTo::is_sole_owner(Term address) {
  return std::ranges::none_of(get_targets(address), [&](Cell target) {
    return escaped_.contains(cells_[target].object) ||
           may_overlap({target}, shared_[cells_[target].object]);
  });
}

bool PointsTo::is_pointed_to(const Variable* variable) const {
  return pointed_to_.contains(variable) || escaped_.contains(variable);
}

const Cells& PointsTo::get_targets(Term pointer) {
  const auto entry = targets_.find(pointer);
  return entry != targets_.end() ? entry->second : targets_[pointer] = evaluate_pointer(pointer);
}

const Cells& PointsTo::get_accessed_cells(const Access& access) {
  const std::pair key{access.address, access.bytes};
  if (const auto entry = accessed_cells_.find(key); entry != accessed_cells_.end())
    return entry->second;
  Cells result;
  for (const Cell start : get_targets(access.address)) {
    result.push_back(access.bytes == nullptr       ? widen_to_array(start)
                     : fits_in_cell(start, access) ? start
                                                   : widen_to_allocation(start));
  }
  if (result.empty() && access.address != nullptr && uses_source_pointer(access.address))
    result.push_back(universal_);
  sort_unique(result);
  return accessed_cells_[key] = std::move(result);
}

bool PointsTo::may_overlap(Cell first, Cell second) const {
  const Node& left = cells_[first];
  const Node& right = cells_[second];
  if (first == universal_ || second == universal_) return true;
  if (first == unknown_ || second == unknown_)
    return escaped_.contains(left.object) && escaped_.contains(right.object);
  if (left.object != right.object) return false;
  const auto [left_field, right_field] = std::ranges::mismatch(left.path, right.path);
  return left_field == left.path.end() || right_field == right.path.end() ||
         (*left_field)->owner != (*right_field)->owner;
}

bool PointsTo::may_overlap(const Cells& first, const Cells& second) const {
  budget_.charge_steps(1 + first.size() * second.size() / 8);
  return std::ranges::any_of(first, [&](Cell left) {
    return std::ranges::any_of(second, [&](Cell right) { return may_overlap(left, right); });
  });
}

}  // namespace kappa::source_mapper
