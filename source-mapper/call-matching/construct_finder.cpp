#include "source-mapper/call-matching/construct_finder.h"

#include <algorithm>

#include "base/text/function_names.h"
#include "source-mapper/call-matching/construct_transfer.h"

namespace kappa::source_mapper {
namespace {

bool is_directive_region(const model::Region& region) {
  return region.openmp.is_directive() || region.role == model::Role::omp_idle;
}

// With GCC, these directives have no line, and are recorded under the nearest function that was not
// inlined.
bool is_directive_without_line(const model::Region& region) {
  return region.openmp.is_directive() && region.line <= 0 &&
         !model::is_task_directive(region.openmp.directive) &&
         region.role != model::Role::omp_parallel;
}

// Whether `region` is the function that a compiler outlined from a parallel region or a task.
bool is_outlined(const model::Region& region) {
  return region.name.contains("_omp_fn.") || region.name.contains(".omp_");
}

// Producers give the line of a function's name, of its opening brace or of its first statement.
bool begins_at_line(const Function& function, int line) {
  const Statement& body = function.body;
  return line >= function.line &&
         (line <= body.line || (!body.children.empty() && line == body.children[0].line));
}

}  // namespace

const std::vector<model::CallPathId>& ConstructFinder::get_children(model::CallPathId path) {
  while (children_.size() < trace_.paths.size()) {
    const auto new_path = base::to_id<model::CallPathId>(children_.size());
    children_.emplace_back();
    if (new_path == model::root_call_path) continue;
    children_[base::to_index(trace_.paths[new_path].parent)].push_back(new_path);
    if (is_directive_without_line(trace_.get_region(new_path)))
      functions_with_directives_.insert(
          get_construct_label(trace_.get_region(trace_.paths[new_path].parent)));
    if (trace_.get_region(new_path).role == model::Role::user &&
        !trace_.get_region(new_path).is_sampled) {
      traced_functions_.insert(get_construct_label(trace_.get_region(new_path)));
    }
  }
  return children_[base::to_index(path)];
}

const Function* ConstructFinder::find_function_in_file(const std::string& file,
                                                       model::CallPathId path, bool may_parse) {
  const model::Region& region = trace_.get_region(path);
  const std::string name = base::get_plain_name(region.name);
  const Function* best = nullptr;
  const auto select_best_function = [&] {
    const auto compute_score = [&](const Function* function) {
      const bool contains_line =
          region.line >= function->line && region.line <= function->last_line;
      return std::tuple{!region.symbol.empty() && function->symbol == region.symbol,
                        function->name == name, contains_line,
                        contains_line ? function->line : -std::abs(function->line - region.line)};
    };
    const auto& functions = code_.get_functions_in_file(file);
    const auto best_entry = std::ranges::max_element(functions, {}, compute_score);
    if (best_entry != functions.end() &&
        ((*best_entry)->name == name || std::get<2>(compute_score(*best_entry))))
      best = *best_entry;
    return best != nullptr;
  };
  // A template in a header has a body only in the file that calls it.
  if (!select_best_function() && may_parse && !is_translation_unit(file))
    find_scope(trace_.paths[path].parent);
  if (may_parse) code_.load_file(file, select_best_function);
  if (best != nullptr && best->name == name && region.line > 0 &&
      !begins_at_line(*best, region.line) && !is_outlined(region)) {
    stale_files_.insert(file);
  }
  return best;
}

const Function* ConstructFinder::find_function(model::CallPathId path, bool may_parse) {
  const model::Region& region = trace_.get_region(path);
  if (const auto entry = functions_.find(trace_.paths[path].region); entry != functions_.end())
    return entry->second;
  if (region.role != model::Role::user || !code_.get_source_tree().get_root()) return nullptr;
  const Function* function = nullptr;
  const std::string name = base::get_plain_name(region.name);
  if (get_language(region.file) != Language::other) {
    const std::vector<std::string>& files = code_.get_source_tree().locate_file(region.file);
    if (files.size() == 1) function = find_function_in_file(files[0], path, may_parse);
  } else if (name == "main") {
    function = code_.load_main(may_parse);
  } else {  // no debug information: search by name
    if (may_parse && code_.get_functions_by_name(name).empty()) code_.load_callee({.name = name});
    const auto& named_functions = code_.get_functions_by_name(name);
    if (!named_functions.empty() && named_functions.front()->file == named_functions.back()->file &&
        named_functions.front()->line == named_functions.back()->line) {
      function = named_functions.front();
    }
  }
  if (may_parse) functions_[trace_.paths[path].region] = function;
  return function;
}

const Statement* ConstructFinder::find_scope(model::CallPathId path, bool may_parse) {
  if (!code_.get_source_tree().get_root()) return nullptr;
  const model::Region& region = trace_.get_region(path);
  if (path != model::root_call_path && is_directive_region(region)) {
    const Match match = find_constructs(path, may_parse);
    return match.constructs.size() == 1 ? match.constructs[0].statement : nullptr;
  }
  if (path != model::root_call_path && is_outlined(region))
    return find_scope(trace_.paths[path].parent, may_parse);
  if (const Function* function =
          path != model::root_call_path ? find_function(path, may_parse) : nullptr)
    return &function->body;
  // The outermost region may be the producer's own name for the whole program.
  if (trace_.paths[path].depth > 1 || get_language(region.file) != Language::other) return nullptr;
  const Function* main = code_.load_main(may_parse);
  return main != nullptr ? &main->body : nullptr;
}

std::vector<Construct> ConstructFinder::find_constructs_at_line(const std::string& recorded_file,
                                                                int line, const std::string& label,
                                                                bool may_parse) {
  const std::vector<std::string>& files = code_.get_source_tree().locate_file(recorded_file);
  if (files.size() != 1) return {};
  const auto find_enclosing_functions = [&] {
    std::vector<const Function*> functions = code_.get_functions_in_file(files[0]);
    std::erase_if(functions, [&](const Function* function) {
      return line < function->line || line > function->last_line;
    });
    return functions;
  };
  if (may_parse) code_.load_file(files[0], [&] { return !find_enclosing_functions().empty(); });
  // A compiler may report any line of a statement, so the closest match wins.
  std::array<std::vector<Construct>, 3> matches_by_distance;
  for (const Function* function : find_enclosing_functions()) {
    walk_statements(function->body, [&](const Statement& statement) {
      if (statement.directive && has_label(*statement.directive, label) && line >= statement.line) {
        const bool on_header = line <= statement.directive->last_line;
        const bool on_first = !statement.children.empty() && line == statement.children[0].line;
        if (on_header || on_first) matches_by_distance[on_header ? 0 : 1].push_back({&statement});
      }
      const bool in_statement =
          statement.children.empty() && line >= statement.line && line <= statement.last_line;
      for (const Call& call : statement.calls) {
        const bool in_call = line >= call.line && line <= call.last_line;
        if (call.name == label && (in_call || in_statement)) {
          matches_by_distance[line == call.line ? 0
                              : in_call         ? 1
                                                : 2]
              .push_back({&statement, &call});
        }
      }
    });
  }
  for (std::vector<Construct>& constructs : matches_by_distance) {
    if (constructs.empty()) continue;
    const Construct first = constructs[0];
    std::erase_if(constructs, [&](const Construct& other) { return other.has_same_text(first); });
    constructs.insert(constructs.begin(), first);
    return constructs;
  }
  return {};
}

CallOrderRequest ConstructFinder::make_order_request(model::CallPathId caller,
                                                     const Statement& scope, bool may_parse) {
  std::set<std::string>
      frames;  // from stack unwinding, which records every function that makes a traced call
  for (const model::CallPathId child : get_children(caller)) {
    if (trace_.get_region(child).is_sampled)
      frames.insert(get_construct_label(trace_.get_region(child)));
  }
  CallOrderRequest request{.scope = &scope,
                           .is_traced =
                               [this, frames](const std::string& name) {
                                 return traced_functions_.contains(name) || frames.contains(name);
                               },
                           .may_parse = may_parse};
  for (const model::CallPathId child : get_children(caller)) {
    const model::Region& region = trace_.get_region(child);
    if (region.role == model::Role::omp_idle || get_construct_label(region).empty()) continue;
    if (!region.is_sampled && region.role != model::Role::omp_implicit_barrier)
      request.traced_labels.insert(get_construct_label(region));
    if (is_directive_region(region) && region.line > 0 &&
        region.role != model::Role::omp_implicit_barrier)
      request.traced_directive_lines.insert(region.line);
    if (is_directive_without_line(region)) {
      request.has_inlined_directives = [this](const std::string& name) {
        return !traced_functions_.contains(name) && !functions_with_directives_.contains(name);
      };
    }
  }
  return request;
}

std::vector<Construct> ConstructFinder::find_candidates(model::CallPathId path, bool may_parse) {
  const model::CallPathId caller = trace_.paths[path].parent;
  const Statement* caller_scope = find_scope(caller, may_parse);
  if (caller_scope == nullptr) return {};
  const std::string label = get_construct_label(trace_.get_region(path));
  if (!orders_.contains(caller) && may_parse)
    orders_[caller] = build_call_order(code_, make_order_request(caller, *caller_scope, may_parse));
  std::vector<Construct> constructs;
  if (orders_.contains(caller)) constructs = orders_[caller].find_constructs(label);
  if (!constructs.empty()) return constructs;
  // A search traverses the caller's whole call tree, and a caller may have any number of minor
  // paths (those looked up without parsing). Paths past the limit are mapped only to their
  // function.
  constexpr int max_minor_searches = 64;
  if (!may_parse && ++minor_search_counts_[caller] > max_minor_searches) return {};
  // A sampled function, or a call in a function that the compiler inlined only here.
  CallOrderRequest fallback = make_order_request(caller, *caller_scope, may_parse);
  fallback.traced_labels = {label};
  for (const bool follow_all : {false, true}) {
    if (follow_all && trace_.get_region(path).role == model::Role::user &&
        !trace_.get_region(path).is_sampled)
      break;
    if (follow_all) fallback.is_traced = [](const std::string&) { return false; };
    const CallOrder order = build_call_order(code_, fallback);
    if (constructs.empty() && (may_parse || order.is_complete))
      constructs = order.find_constructs(label);
  }
  return constructs;
}

ConstructFinder::Match ConstructFinder::search_constructs(model::CallPathId path, bool may_parse) {
  const model::CallPath& node = trace_.paths[path];
  const model::Region& region = trace_.get_region(path);
  const std::string label = get_construct_label(region);
  if (label.empty() || (region.role == model::Role::omp_idle && region.line <= 0)) return {};
  if (region.role == model::Role::omp_implicit_barrier &&
      is_directive_region(trace_.get_region(node.parent))) {
    // The barrier is recorded inside its construct, or after it with the construct's line.
    Match parent_match = find_constructs(node.parent, may_parse);
    Match barrier_match{find_constructs_at_line(region.file, region.line, label, may_parse), true};
    const bool follows_construct =
        barrier_match.constructs.size() == 1 && parent_match.constructs.size() == 1 &&
        barrier_match.constructs[0].get_line() == region.line &&
        !barrier_match.constructs[0].statement->directive->has_kind(Directive::Kind::barrier) &&
        trace_.get_region(node.parent).role == model::Role::omp_parallel;
    return follows_construct ? barrier_match : parent_match;
  }
  // gcc can start the loop of a `parallel for` with a call of its own, which has no line.
  if (region.role == model::Role::omp_loop && region.line <= 0 &&
      trace_.get_region(node.parent).role == model::Role::omp_parallel) {
    const Statement* parallel = find_scope(node.parent, may_parse);
    if (parallel != nullptr && parallel->directive &&
        parallel->directive->has_leaf(Directive::Kind::for_loop))
      return find_constructs(node.parent, may_parse);
  }
  const bool has_site = node.site != base::none<std::uint32_t> && trace_.sites[node.site].line > 0;
  // The lines of calls to gcc's runtime are not those of their directives.
  if (is_directive_region(region) ? region.line > 0 : has_site) {
    const model::RecordedSite site = is_directive_region(region)
                                         ? model::RecordedSite{region.file, region.line}
                                         : trace_.sites[node.site];
    if (may_parse && !is_translation_unit(site.file)) find_scope(node.parent);
    std::vector<Construct> constructs =
        find_constructs_at_line(site.file, site.line, label, may_parse);
    if (!constructs.empty()) return {std::move(constructs), true};
    // A tail call has the line of the call to the function that makes it.
    constructs = find_candidates(path, may_parse);
    const std::vector<Construct> all_candidates = constructs;
    std::erase_if(constructs, [&](const Construct& construct) {
      return std::ranges::none_of(construct.call_chain, [&](const Call* call) {
        return site.line >= call->line && site.line <= call->last_line;
      });
    });
    if (!constructs.empty()) return {std::move(constructs)};
    if (is_directive_region(region) && !all_candidates.empty() &&
        region.role != model::Role::omp_parallel)
      return {all_candidates};
    const auto& files = code_.get_source_tree().locate_file(site.file);
    if (may_parse && files.size() == 1 && !all_candidates.empty() &&
        region.role != model::Role::user)
      stale_files_.insert(files[0]);
    return {};
  }
  const auto observed = observed_variants_.find(path);
  return {select_candidates(
      find_candidates(path, may_parse),
      node.variant != 0 || observed == observed_variants_.end() ? node.variant : observed->second)};
}

ConstructFinder::Match ConstructFinder::find_constructs(model::CallPathId path, bool may_parse) {
  if (path == model::root_call_path || path == base::none<model::CallPathId> ||
      !code_.get_source_tree().get_root())
    return {};
  if (const auto entry = matches_.find(path); entry != matches_.end()) return entry->second;
  if (original_ != nullptr) {
    Match match = original_->find_constructs(path, may_parse);
    match.constructs = transfer_constructs(match.constructs, code_);
    if (may_parse) matches_[path] = match;
    return match;
  }
  if (may_parse) return matches_[path] = search_constructs(path, true);
  // The result is valid until another file is parsed.
  const std::pair key{path, code_.get_generation()};
  if (const auto entry = unparsed_matches_.find(key); entry != unparsed_matches_.end())
    return entry->second;
  return unparsed_matches_[key] = search_constructs(path, false);
}

KnownValues& ConstructFinder::get_known_values() {
  if (!values_ || values_generation_ != code_.get_generation()) values_.emplace(code_);
  values_generation_ = code_.get_generation();
  return *values_;
}

KnownValues::Arguments ConstructFinder::find_constant_arguments(model::CallPathId path) {
  while (path != model::root_call_path && trace_.get_region(path).role != model::Role::user)
    path = trace_.paths[path].parent;
  const Function* function = path != model::root_call_path ? find_function(path, true) : nullptr;
  if (function == nullptr || function->name == "main" || trace_.paths[path].depth > 64) return {};
  const std::vector<Construct> calls = find_constructs(path).constructs;
  const KnownValues::Arguments caller_arguments =
      find_constant_arguments(trace_.paths[path].parent);
  KnownValues::Arguments result;
  for (std::size_t i = 0; i < function->parameters.size(); ++i) {
    std::set<Term> passed_values;
    for (const Construct& construct : calls) {
      const bool has_argument = construct.call != nullptr && i < construct.call->arguments.size();
      passed_values.insert(has_argument ? get_known_values().close_term(
                                              construct.call->arguments[i].value, caller_arguments)
                                        : nullptr);
    }
    if (passed_values.size() == 1) result[function->parameters[i]] = *passed_values.begin();
  }
  walk_statements(function->body, [&](const Statement& statement) {
    for (const ValueFlow& flow : statement.flows)
      result.erase(get_addressed_variable(flow.destination));
  });
  return result;
}

bool ConstructFinder::needs_matching(model::CallPathId path) {
  if (path == model::root_call_path || path == base::none<model::CallPathId> ||
      trace_.paths[path].variant != 0 || observed_variants_.contains(path))
    return false;
  const Match match = find_constructs(path);
  return !match.is_recorded && match.constructs.size() > 1 && !trace_.get_region(path).is_sampled;
}

void ConstructFinder::split_call_sites(model::Trace& trace,
                                       std::span<const model::CallPathId> paths) {
  std::map<model::CallPathId, CallerMatchState> caller_states;
  for (const model::CallPathId path : paths) {
    if (needs_matching(path)) caller_states[trace_.paths[path].parent];
  }
  std::erase_if(caller_states,
                [&](const auto& entry) { return find_scope(entry.first) == nullptr; });
  if (caller_states.empty()) return;
  code_.load_main();  // main() usually contains the call to MPI_Comm_rank
  std::vector<model::CallPathId> callers;
  for (auto& [caller, caller_state] : caller_states) {
    callers.push_back(caller);
    for (const model::CallPathId child : std::vector{get_children(caller)}) {
      CallerMatchState::Callee& callee = caller_state.callees[child];
      callee.label = get_construct_label(trace_.get_region(child));
      if (trace_.get_region(child).is_sampled ||
          trace_.get_region(child).role == model::Role::omp_implicit_barrier)
        continue;
      callee.candidates = find_candidates(child, true);
      callee.should_split = callee.candidates.size() > 1 &&
                            trace_.paths[child].site == base::none<std::uint32_t> &&
                            trace_.get_region(child).role != model::Role::user;
      callee.should_split |= std::ranges::contains(paths, child) && needs_matching(child);
    }
    CallOrderRequest order_request = make_order_request(caller, *find_scope(caller), false);
    order_request.arguments = find_constant_arguments(caller);
    order_request.values = &get_known_values();
    caller_state.order = build_call_order(code_, order_request);
  }
  analysis::split_call_paths(trace, callers,
                             [&](const model::Location& location) -> analysis::CallClassifier {
                               return CallSiteMatcher{trace, caller_states, location};
                             });
  for (const auto& [caller, caller_state] : caller_states) {
    for (const auto& [path, callee] : caller_state.callees) {
      observed_variants_[path] = callee.observed_variant;
      matches_.erase(path);
    }
  }
  unparsed_matches_.clear();
}

}  // namespace kappa::source_mapper
