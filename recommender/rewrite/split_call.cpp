#include "recommender/rewrite/split_call.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "recommender/legality/blocker_text.h"
#include "recommender/legality/implicit_state.h"
#include "recommender/rewrite/printer.h"
#include "recommender/rewrite/statement_source.h"
#include "recommender/statement_description.h"
#include "recommender/statement_lookup.h"

namespace kappa::recommender {
namespace {

std::string format_message_arguments(const source_mapper::MpiCall& call,
                                     const source_mapper::Message& message) {
  return fmt::format("{}, {}, {}, {}, {}, {}", message.buffer->text, message.count->text,
                     message.datatype->text, message.peer->text, message.tag->text,
                     call.communicator->text);
}

std::string format_wait_call(const std::string& request, const source_mapper::Argument* status) {
  return fmt::format("MPI_Wait(&{}, {});", request,
                     status != nullptr ? status->text : "MPI_STATUS_IGNORE");
}

// Replaces the call by `lines`. The first of them keeps any assignment of the call's result.
Replacement replace_moved_call(const SourceText& text, const MovedCall& moved_call, Lines lines) {
  lines[0] =
      text.get_substring({moved_call.get_statement().span.begin, moved_call.mpi.call->span.begin}) +
      lines[0];
  return text.make_replacement(moved_call.get_statement(), lines);
}

void write_hoisted_calls(TransformContext& context, const Motion& motion,
                         std::vector<Replacement>& edits) {
  const SourceText text = get_source_text(context, *motion.origin);
  Lines declarations;
  Lines starts;
  for (const source_mapper::Statement* setup_statement : motion.setup_statements)
    edits.push_back(text.remove_statement(*setup_statement, declarations.emplace_back()));
  for (const MovedCall& moved_call : motion.moved_calls) {
    const source_mapper::MpiCall& call = moved_call.mpi;
    if (!call.is_blocking()) {
      edits.push_back(text.remove_statement(moved_call.get_statement(), starts.emplace_back()));
      continue;
    }
    const std::string request = generate_request_name(context, call);
    declarations.push_back(fmt::format("MPI_Request {};", request));
    starts.push_back(print_guarded(moved_call.guards,
                                   format_nonblocking_call(context, call, "&" + request) + ";"));
    Lines rest{format_wait_call(request, call.is_send() ? nullptr : call.status)};
    if (call.has_name("MPI_Sendrecv")) {
      rest.insert(rest.begin(),
                  fmt::format("MPI_Recv({}, {});", format_message_arguments(call, call.receive),
                              call.status->text));
    }
    edits.push_back(replace_moved_call(text, moved_call, rest));
  }
  declarations.append_range(starts);
  edits.push_back(text.insert_lines_before(motion.get_destination(), declarations));
}

void write_deferred_waits(TransformContext& context, const Motion& motion,
                          std::vector<Replacement>& edits) {
  const SourceText text = get_source_text(context, *motion.origin);
  Lines declarations;
  Lines waits;
  for (const MovedCall& moved_call : motion.moved_calls) {
    const source_mapper::MpiCall& call = moved_call.mpi;
    if (call.kind == source_mapper::MpiCall::Kind::wait) {
      edits.push_back(text.remove_statement(moved_call.get_statement(), waits.emplace_back()));
      continue;
    }
    const auto declare_request = [&](const char* suffix, const source_mapper::Argument* status) {
      const std::string request = generate_request_name(context, call, suffix);
      declarations.push_back(fmt::format("MPI_Request {}{};", request,
                                         moved_call.guards.empty() ? "" : " = MPI_REQUEST_NULL"));
      waits.push_back(format_wait_call(request, status));
      return "&" + request;
    };
    Lines starts;
    if (call.has_name("MPI_Sendrecv")) {
      starts.push_back(fmt::format("MPI_Irecv({}, {});",
                                   format_message_arguments(call, call.receive),
                                   declare_request("receipt", call.status)));
    }
    starts.push_back(
        format_nonblocking_call(
            context, call, declare_request("request", call.is_send() ? nullptr : call.status)) +
        ";");
    edits.push_back(replace_moved_call(text, moved_call, starts));
  }
  if (!declarations.empty())
    edits.push_back(text.insert_lines_before(*motion.origin, declarations));
  edits.push_back(text.insert_lines_after(motion.get_destination(), waits));
}

Blocker make_no_work_blocker(TransformContext& context, const source_mapper::MpiCall& call,
                             model::CallPathId path, bool is_hoisting) {
  Blocker blocker{Blocker::Kind::no_work, Blocker::Remedy::check_neighbouring_work,
                  call.call->statement, nullptr, is_hoisting ? "before" : "after"};
  for (const source_mapper::Statement* outer = blocker.statement; outer != nullptr;
       outer = outer->parent) {
    if (outer->kind != source_mapper::Statement::Kind::loop) continue;
    blocker.witness = outer;
    return blocker;
  }
  const source_mapper::Construct construct =
      context.finder.find_constructs(path, false).constructs.at(0);
  const auto outer =
      context.finder.find_constructs(context.trace.paths[path].parent, false).constructs;
  const source_mapper::Call* caller = !construct.call_chain.empty() ? construct.call_chain.back()
                                      : outer.size() == 1           ? outer[0].call
                                                                    : nullptr;
  if (caller != nullptr) blocker.witness = caller->statement;
  return blocker;
}

void add_callees(TransformContext& context, const source_mapper::Statement& statement,
                 const std::set<std::string>& traced_labels, bool in_loop,
                 std::set<const source_mapper::Function*>& visited_functions,
                 analysis::CrossedCode& crossing) {
  in_loop |= statement.kind == source_mapper::Statement::Kind::loop;
  crossing.has_computation |= (statement.side_effects & source_mapper::computes) != 0;
  for (const source_mapper::Call& call : statement.calls) {
    const source_mapper::Function* callee = context.code.get_program().find_callee(call);
    if (traced_labels.contains(call.name)) {
      crossing.callees.push_back(call.name);
      crossing.has_repeated_call |= in_loop;
    } else if (call.target != source_mapper::Call::Target::library && !call.is_inlined) {
      crossing.has_computation = true;
      if (callee == nullptr || visited_functions.size() > 200 ||
          !visited_functions.insert(callee).second)
        continue;
      add_callees(context, callee->body, traced_labels, in_loop, visited_functions, crossing);
      if (context.get_effects()
              .get_summary(callee->body)
              .has_side_effect(source_mapper::communicates))
        visited_functions.erase(callee);
    }
  }
  for (const source_mapper::Statement& child : statement.children)
    add_callees(context, child, traced_labels, in_loop, visited_functions, crossing);
}

}  // namespace

bool is_blocking_send(const source_mapper::MpiCall& call) {
  return call.has_name("MPI_Send") || call.has_name("MPI_Ssend");
}

bool is_blocking_message(const source_mapper::MpiCall& call) {
  return is_blocking_send(call) || call.has_name("MPI_Recv") || call.has_name("MPI_Sendrecv");
}

std::optional<source_mapper::MpiCall> prepare_mpi_call(TransformContext& context,
                                                       model::CallPathId path) {
  const auto construct = find_construct(context, path);
  auto call = construct && construct->call != nullptr
                  ? source_mapper::parse_mpi_call(*construct->call)
                  : std::nullopt;
  if (!call || call->kind >= source_mapper::MpiCall::Kind::one_sided) return std::nullopt;
  prepare_proof(context, path);
  return call;
}

std::string get_nonblocking_name(const source_mapper::MpiCall& call) {
  if (call.has_name("MPI_Sendrecv")) return "MPI_Isend";
  return call.is_blocking() ? "MPI_I" + absl::AsciiStrToLower(call.call->name.substr(4))
                            : call.call->name;
}

std::string format_nonblocking_call(TransformContext& context, const source_mapper::MpiCall& call,
                                    const std::string& request) {
  if (call.has_name("MPI_Sendrecv"))
    return fmt::format("MPI_Isend({}, {})", format_message_arguments(call, call.send), request);
  const std::size_t kept_count = call.call->arguments.size() - (call.status != nullptr ? 1 : 0);
  return get_source_text(context, *call.call->statement)
      .rewrite_call(*call.call, get_nonblocking_name(call), kept_count, request);
}

std::string generate_request_name(TransformContext& context, const source_mapper::MpiCall& call,
                                  const char* suffix) {
  const bool is_receive = !call.is_send() || std::string_view{suffix} == "receipt";
  const source_mapper::Argument* buffer = is_receive ? call.receive.buffer : call.send.buffer;
  std::string stem = buffer != nullptr ? quote_expression(buffer->text).substr(1) : "";
  stem = stem.substr(0, stem.find_first_of("[(`+ "));
  stem = stem.substr(stem.find_last_of(".>:") + 1);
  while (stem.ends_with('_')) stem.pop_back();
  const bool is_valid_identifier = !stem.empty() && absl::ascii_islower(stem[0]) &&
                                   std::ranges::all_of(stem, [](char character) {
                                     return absl::ascii_isalnum(character) || character == '_';
                                   });
  if (!is_valid_identifier) stem = absl::AsciiStrToLower(call.call->name.substr(4));
  if (!call.has_name("MPI_Sendrecv"))
    return context.names.generate_name(*call.call->statement, {stem, suffix});
  return context.names.generate_name(*call.call->statement,
                                     {is_receive ? "recv" : "send", "request"});
}

std::string format_buffer_name(const source_mapper::MpiCall& call, bool is_receive) {
  const source_mapper::Argument* buffer = is_receive ? call.receive.buffer : call.send.buffer;
  return buffer == nullptr || source_mapper::get_constant(buffer->value)
             ? "the message"
             : quote_expression(buffer->text);
}

std::optional<Blocker> check_insertion_point(const source_mapper::Statement& statement) {
  // OpenMP allows no statement between collapsed loops, or between the sections of `sections`.
  for (const source_mapper::Statement* outer = statement.parent; outer != nullptr;
       outer = outer->parent) {
    if (outer->directive &&
        (outer->directive->find_clause(source_mapper::Clause::Kind::collapse) != nullptr ||
         outer->directive->has_leaf(source_mapper::Directive::Kind::simd) ||
         (outer->directive->has_leaf(source_mapper::Directive::Kind::sections) &&
          outer == statement.parent->parent)))
      return Blocker{Blocker::Kind::nested_construct, Blocker::Remedy::edit_by_hand, outer};
  }
  return std::nullopt;
}

std::optional<Blocker> check_preprocessor_lines(TransformContext& context,
                                                const source_mapper::Statement& statement,
                                                std::size_t begin, std::size_t end) {
  const auto line = get_source_text(context, statement).find_preprocessor_line(begin, end);
  if (!line) return std::nullopt;
  return Blocker{.kind = Blocker::Kind::preprocessor_line,
                 .remedy = Blocker::Remedy::edit_each_configuration,
                 .statement = &statement,
                 .line = *line};
}

std::optional<Blocker> write_motion(TransformContext& context, const Motion& motion, Hint& hint) {
  const source_mapper::Statement& origin = *motion.origin;
  for (const MovedCall& moved_call : motion.moved_calls) {
    if (auto blocker = check_movable(context, moved_call.mpi)) return blocker;
  }
  for (const source_mapper::Statement* statement : {&origin, origin.parent}) {
    if (auto blocker = check_editable(context, *statement)) return blocker;
  }
  if (auto blocker = check_insertion_point(origin)) return blocker;
  if (auto blocker = check_errno_reads(context, motion.get_destination())) return blocker;
  // A macro may expand to several statements, between which nothing can be inserted.
  const std::vector<source_mapper::Statement>& siblings = origin.parent->children;
  for (std::size_t i = 1; i < siblings.size(); ++i) {
    const bool is_at_destination =
        &siblings[i - (motion.direction == Direction::later ? 1 : 0)] == &motion.get_destination();
    if (is_at_destination && siblings[i - 1].span.end > siblings[i].span.begin)
      return check_editable(context, siblings[i]);
  }
  std::vector<Replacement> edits;
  (motion.direction == Direction::earlier ? write_hoisted_calls : write_deferred_waits)(
      context, motion, edits);
  const auto [first, last] = std::ranges::minmax(edits, {}, &Replacement::offset);
  if (auto blocker =
          check_preprocessor_lines(context, origin, first.offset, last.offset + last.length))
    return blocker;
  hint.replacements.append_range(edits);
  hint.proof_ranges.push_back(make_source_range(context, origin, motion.get_destination()));
  return std::nullopt;
}

analysis::CrossedCode make_crossing(TransformContext& context,
                                    const std::vector<const source_mapper::Statement*>& statements,
                                    model::CallPathId path) {
  analysis::CrossedCode crossing;
  std::map<std::string, std::string> names;  // region names by label
  std::set<std::string> traced_labels;
  const std::vector<model::CallPathId> siblings =
      context.finder.get_children(context.trace.paths[path].parent);
  for (const model::CallPathId sibling : siblings) {
    const model::Region& region = context.trace.get_region(sibling);
    names.emplace(*traced_labels.insert(source_mapper::get_construct_label(region)).first,
                  region.name);
  }
  for (const source_mapper::Statement* statement : statements) {
    std::set<const source_mapper::Function*> visited_functions;
    add_callees(context, *statement, traced_labels, false, visited_functions, crossing);
    crossing.first_line =
        crossing.first_line == 0 ? statement->line : std::min(crossing.first_line, statement->line);
    crossing.last_line = std::max(crossing.last_line, statement->last_line);
  }
  for (std::string& callee : crossing.callees) callee = names[callee];
  for (const model::CallPathId sibling : siblings) {
    const model::Region& region = context.trace.get_region(sibling);
    if (!model::is_openmp(region.role)) continue;
    const auto constructs = context.finder.find_constructs(sibling, false).constructs;
    const bool crossed =
        constructs.size() == 1 &&
        std::ranges::any_of(statements, [&](const source_mapper::Statement* statement) {
          return source_mapper::is_within(*constructs[0].statement, *statement) ||
                 context.get_effects()
                     .get_summary(*statement)
                     .functions.contains(&constructs[0].get_function());
        });
    if (crossed) crossing.callees.push_back(region.name);
  }
  return crossing;
}

analysis::Scenario make_scenario(TransformContext& context, const Motion& motion,
                                 model::CallPathId path) {
  const bool is_hoisting = motion.direction == Direction::earlier;
  analysis::Scenario scenario;
  for (const MovedCall& moved_call : motion.moved_calls) {
    std::vector<const source_mapper::Statement*> crossed = motion.crossed;
    std::erase_if(crossed, [&](const source_mapper::Statement* statement) {
      return is_hoisting ? statement->span.end > moved_call.get_statement().span.begin
                         : statement->span.begin < moved_call.get_statement().span.end;
    });
    if (is_hoisting) std::ranges::reverse(crossed);
    analysis::Edit edit{.kind = is_hoisting ? analysis::Edit::Kind::start_earlier
                                            : analysis::Edit::Kind::finish_later,
                        .paths = find_call_paths(context, *moved_call.mpi.call, path),
                        .crossing = make_crossing(context, crossed, path)};
    if (!edit.paths.empty()) scenario.push_back(std::move(edit));
  }
  return scenario;
}

std::string describe_crossed_work(TransformContext& context, const Motion& motion) {
  std::vector<const source_mapper::Statement*> work = motion.crossed;
  std::erase_if(work, [&](const source_mapper::Statement* statement) {
    return !is_work(context, *statement) ||
           std::ranges::any_of(motion.moved_calls, [&](const MovedCall& moved_call) {
             return source_mapper::is_within(moved_call.get_statement(), *statement);
           });
  });
  if (work.size() == 1) return describe_statement(context, *work[0]);
  const auto [first, last] = std::ranges::minmax(work, {}, &source_mapper::Statement::line);
  return fmt::format("the code at lines {} to {}", first->line, last->last_line);
}

Motion plan_proved_motion(
    TransformContext& context, const source_mapper::MpiCall& call,
    const std::function<MotionRequest(const source_mapper::MpiCall&)>& make_request) {
  Motion motion = plan_motion(context, call, make_request(call));
  for (const source_mapper::Statement* instantiation :
       find_instantiations(context, *call.call->statement)) {
    if (!motion.has_moved()) break;
    const auto other_call = parse_mpi_statement(*instantiation);
    std::optional<Blocker> cause = other_call ? check_movable(context, *other_call) : std::nullopt;
    if (other_call && !cause) {
      const Motion other = plan_motion(context, *other_call, make_request(*other_call));
      if (other.has_moved() &&
          other.get_destination().span.begin == motion.get_destination().span.begin &&
          other.moved_calls.size() == motion.moved_calls.size() &&
          other.setup_statements.size() == motion.setup_statements.size()) {
        continue;
      }
      cause = other.stop_reason;
    }
    motion.possible_blocker = {Blocker::Kind::differing_instance, Blocker::Remedy::check_instances,
                               call.call->statement};
    if (cause) motion.possible_blocker->cause = std::make_shared<Blocker>(*cause);
  }
  return motion;
}

std::vector<Hint> generate_motion_hints(
    TransformContext& context, const pattern_rules::Advice& advice, model::CallPathId path,
    const source_mapper::MpiCall& call,
    const std::function<MotionRequest(const source_mapper::MpiCall&)>& make_request,
    const MotionTexts& texts) {
  const source_mapper::Statement& statement = *call.call->statement;
  const auto make_hint = [&](const Motion& motion) {
    Hint hint{.id = advice.id,
              .text = texts.format_advice(motion),
              .scenario = make_scenario(context, motion, path)};
    auto blocker =
        motion.possible_blocker ? motion.possible_blocker : write_motion(context, motion, hint);
    if (statement.function->has_unknown_effects) blocker = check_editable(context, statement);
    if (blocker) reject_patch(context, hint, *blocker, &statement);
    hint.remarks.push_back(motion.possible_blocker
                               ? make_blocker_remark(context, *motion.possible_blocker, statement)
                               : make_remark(context, statement, texts.format_evidence(motion)));
    return hint;
  };
  const Motion proved = plan_proved_motion(context, call, make_request);
  MotionRequest speculative_request = make_request(call);
  speculative_request.is_speculative = true;
  const Motion speculative = proved.stop_reason && !proved.stop_reason->is_definite()
                                 ? plan_motion(context, call, speculative_request)
                                 : proved;
  std::vector<Hint> hints;
  if (proved.has_moved() && !call.is_ready_mode()) hints.push_back(make_hint(proved));
  if (speculative.crossed.size() > proved.crossed.size() && !call.is_ready_mode())
    hints.push_back(make_hint(speculative));
  if (!hints.empty()) return hints;

  Hint hint{.id = advice.id, .text = advice.text, .scenario = advice.scenario};
  if (call.is_ready_mode()) {
    hint.scenario.clear();
    reject_patch(context, hint, *check_movable(context, call), &statement);
  } else if (speculative.stop_reason) {
    hint = {
        .id = advice.id,
        .text = speculative.stop_reason->is_argument &&
                        speculative_request.direction == Direction::earlier
                    ? fmt::format(
                          "To start the {} at {}:{} earlier, work out its arguments earlier too.",
                          call.call->name, get_relative_path(context, statement), call.call->line)
                    : texts.blocked_text,
        .remarks = {make_blocker_remark(context, *speculative.stop_reason, statement)}};
    reject_patch(context, hint, *speculative.stop_reason, &statement);
  } else {
    const bool is_hoisting = speculative_request.direction == Direction::earlier;
    if (is_hoisting && !call.is_blocking()) {
      hint.text = fmt::format("If {} is {} earlier, start the {} at {}:{} there.",
                              format_buffer_name(call, !call.is_send()),
                              call.is_send() ? "complete" : "free", call.call->name,
                              get_relative_path(context, statement), call.call->line);
    }
    reject_patch(context, hint, make_no_work_blocker(context, call, path, is_hoisting), &statement);
  }
  return {hint};
}

}  // namespace kappa::recommender
