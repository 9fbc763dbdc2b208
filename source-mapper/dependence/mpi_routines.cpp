#include "source-mapper/dependence/mpi_routines.h"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "source-mapper/dependence/library_calls.h"
#include "source-mapper/dependence/polynomial.h"

namespace kappa::source_mapper {

using RoutineKind = MpiCall::Kind;

namespace {

// A letter for each argument: s and r the send and receive buffers, b one that is both, n a count,
// t a datatype, p the peer, g the tag, c the communicator, 0 the root, o the operation, q requests,
// x statuses, v a table, and - anything else.
struct Routine {
  RoutineKind kind;
  std::string arguments;
};

std::map<std::string, Routine, std::less<>> make_routines() {
  std::map<std::string, Routine, std::less<>> routines;
  const auto add_routines = [&](RoutineKind kind, const char* names, const std::string& arguments) {
    for (const auto name_view : absl::StrSplit(names, ' ')) {
      std::string name{name_view};
      routines["MPI_" + name] = {kind, arguments};
      name[0] = static_cast<char>(std::tolower(name[0]));
      if (kind == RoutineKind::collective) routines["MPI_I" + name] = {kind, arguments + "q"};
    }
  };
  add_routines(RoutineKind::message, "Send Ssend Bsend Rsend", "sntpgc");
  add_routines(RoutineKind::message,
               "Isend Issend Ibsend Irsend Send_init Ssend_init Bsend_init Rsend_init", "sntpgcq");
  add_routines(RoutineKind::message, "Recv", "rntpgcx");
  add_routines(RoutineKind::message, "Irecv Recv_init", "rntpgcq");
  add_routines(RoutineKind::message, "Sendrecv", "sntpgrntpgcx");
  add_routines(RoutineKind::message, "Sendrecv_replace", "bntpgpgcx");
  add_routines(RoutineKind::probe, "Probe", "pgcx");
  add_routines(RoutineKind::probe, "Iprobe", "pgc-x");
  add_routines(RoutineKind::probe, "Mprobe", "pgc-x");
  add_routines(RoutineKind::probe, "Improbe", "pgc--x");
  add_routines(RoutineKind::wait, "Wait", "qx");
  add_routines(RoutineKind::wait, "Waitall", "-qx");
  add_routines(RoutineKind::test, "Waitany", "-q-x");
  add_routines(RoutineKind::test, "Waitsome Testsome Testany", "-q--x");
  add_routines(RoutineKind::test, "Test", "q-x");
  add_routines(RoutineKind::test, "Testall", "-q-x");
  add_routines(RoutineKind::test, "Cancel", "q");
  add_routines(RoutineKind::start, "Start", "q");
  add_routines(RoutineKind::start, "Startall", "-q");
  add_routines(RoutineKind::collective, "Barrier", "c");
  add_routines(RoutineKind::collective, "Bcast", "bnt0c");
  add_routines(RoutineKind::collective, "Reduce", "srnto0c");
  add_routines(RoutineKind::collective, "Allreduce Scan Exscan Reduce_scatter_block", "srntoc");
  add_routines(RoutineKind::collective, "Reduce_scatter", "srvtoc");
  add_routines(RoutineKind::collective, "Gather Scatter", "sntrnt0c");
  add_routines(RoutineKind::collective, "Gatherv", "sntrvvt0c");
  add_routines(RoutineKind::collective, "Scatterv", "svvtrnt0c");
  add_routines(RoutineKind::collective, "Allgather Alltoall Neighbor_allgather Neighbor_alltoall",
               "sntrntc");
  add_routines(RoutineKind::collective, "Allgatherv Neighbor_allgatherv", "sntrvvtc");
  add_routines(RoutineKind::collective, "Alltoallv Neighbor_alltoallv", "svvtrvvtc");
  // The routines below read their const arguments and write the others. They keep none, except as
  // `describe_one_sided` and `describe_other_effects` say.
  add_routines(
      RoutineKind::local,
      "Wtime Wtick Comm_rank Comm_size Get_count Get_elements Get_processor_name Get_version "
      "Type_size Type_get_extent Cart_shift Cart_coords Cart_rank Cart_get Cartdim_get Dims_create "
      "Initialized Finalized Query_thread Pack Unpack Pack_size Abort Get_address Address "
      "Error_string Error_class Alloc_mem Free_mem",
      "");
  add_routines(RoutineKind::management, "Request_free", "q");
  add_routines(
      RoutineKind::management,
      "Init Init_thread Finalize Pcontrol Buffer_attach Buffer_detach Comm_dup Comm_split "
      "Comm_split_type Comm_create Comm_free Comm_group Comm_compare Comm_set_errhandler "
      "Cart_create Cart_sub Dist_graph_create_adjacent Group_incl Group_excl Group_rank Group_size "
      "Group_translate_ranks Group_free Type_contiguous Type_vector Type_create_hvector "
      "Type_indexed Type_create_hindexed Type_create_indexed_block Type_create_struct "
      "Type_create_subarray Type_create_darray Type_create_resized Type_dup Type_commit Type_free "
      "Op_create Op_free Info_create Info_set Info_free",
      "");
  add_routines(
      RoutineKind::one_sided,
      "Win_create Win_allocate Win_allocate_shared Win_shared_query Win_free Win_fence Win_lock "
      "Win_unlock Win_lock_all Win_unlock_all Win_flush Win_flush_all Win_flush_local Win_sync "
      "Win_post Win_start Win_complete Win_wait Put Get Accumulate Get_accumulate Fetch_and_op "
      "Compare_and_swap",
      "");
  add_routines(
      RoutineKind::file,
      "File_open File_close File_delete File_set_view File_set_size File_get_size File_seek "
      "File_sync File_read File_read_at File_read_all File_read_at_all File_write File_write_at "
      "File_write_all File_write_at_all File_write_ordered File_write_shared",
      "");
  return routines;
}

// Whether the count times the datatype's size is the size of the whole buffer.
bool counts_whole_buffer(const MpiCall& call) {
  return call.kind == RoutineKind::message || call.has_name("MPI_Bcast") ||
         call.has_name("MPI_Ibcast") ||
         (call.operation != nullptr && call.call->name.find("scatter") == std::string::npos);
}

// A derived datatype may cover any byte of its buffer's object, and any object whose address was
// converted to an integer.
std::vector<Access> get_derived_accesses(Term address, bool writes, int line, Terms& terms) {
  const Term size = terms.get_unbounded_size();
  return {{terms.widen_to_object(address), size, writes, line},
          {terms.widen_to_object(terms.make_load(terms.make_internal_global("addresses"))), size,
           writes, line}};
}

void describe_one_sided(const MpiCall& mpi, Statement& statement, Terms& terms) {
  const std::vector<Argument>& arguments = mpi.call->arguments;
  const Term windows = terms.make_internal_global("shared memory");
  const bool returns_window_memory = mpi.has_name("MPI_Win_allocate") ||
                                     mpi.has_name("MPI_Win_allocate_shared") ||
                                     mpi.has_name("MPI_Win_shared_query");
  if (returns_window_memory && arguments.size() > 4) {
    statement.flows.push_back({arguments[4].value, terms.make_internal_global("a window")});
    statement.flows.push_back({windows, terms.make_internal_global("a window")});
  }
  // MPI may still access a window's memory, and the origin buffer of a put or get, after the call.
  for (const Argument& argument : arguments) {
    if (!returns_window_memory && argument.passing != Argument::Passing::value &&
        argument.bytes == 1)
      statement.flows.push_back({windows, terms.widen_to_object(argument.value)});
  }
}

void describe_other_effects(const MpiCall& mpi, Statement& statement, Terms& terms) {
  const std::vector<Argument>& arguments = mpi.call->arguments;
  if (arguments.size() < 2) return;
  const Term last = arguments.back().value;
  if (mpi.has_name("MPI_Comm_rank") || mpi.has_name("MPI_Comm_size")) {
    const Op op = mpi.has_name("MPI_Comm_rank") ? Op::rank : Op::comm_size;
    statement.flows.push_back(
        {last, terms.make_binary(op, arguments[0].value, terms.make_named("MPI"))});
  } else if (mpi.has_name("MPI_Get_address") || mpi.has_name("MPI_Address")) {
    // The integer can become a pointer again.
    statement.flows.push_back({terms.make_internal_global("addresses"), arguments[0].value});
    statement.flows.push_back({terms.make_unknown_pointer(), arguments[0].value});
  } else if (mpi.has_name("MPI_Alloc_mem")) {
    statement.flows.push_back(
        {last, terms.make_address(terms.declare_temporary("", Variable::Kind::heap, "memory"))});
  } else if (mpi.has_name("MPI_Buffer_attach")) {
    statement.flows.push_back({terms.make_unknown_pointer(), arguments[0].value});
  } else if (mpi.has_name("MPI_Buffer_detach")) {
    statement.flows.push_back({arguments[0].value, terms.make_unknown_pointer()});
  } else if (std::ranges::contains(
                 std::array<std::string_view, 7>{
                     "MPI_Comm_dup", "MPI_Comm_split", "MPI_Comm_split_type", "MPI_Comm_create",
                     "MPI_Cart_create", "MPI_Cart_sub", "MPI_Dist_graph_create_adjacent"},
                 mpi.call->name)) {
    statement.flows.push_back({last, terms.make_named("a new communicator")});
  }
}

// Returns the address that a request stores for `access`. A one-byte access through that address
// must overlap everything that `access` overlaps.
Term get_retained_address(const Access& access, Terms& terms) {
  Term base = access.address;
  const Term offset = base->op == Op::offset ? base->right : terms.make_constant(0);
  if (base->op == Op::offset) base = base->left;
  const bool stays_in_member =
      base->op == Op::field && !base->field->is_row &&
      (access.bytes == nullptr || fits_in_field(*base->field, offset, access.bytes));
  return stays_in_member ? access.address : terms.widen_to_object(access.address);
}

void describe_buffers(const MpiCall& mpi, Statement& statement, Terms& terms) {
  std::vector<Access> buffers;
  for (const Message* message : {&mpi.send, &mpi.receive}) {
    if (message->buffer != nullptr)
      buffers.append_range(make_buffer_accesses(mpi, *message, message->datatype->value, terms));
  }
  for (const Argument* table : mpi.tables)
    buffers.push_back({table->value != nullptr ? table->value : terms.make_unknown_pointer(),
                       nullptr, false, mpi.call->line});
  statement.accesses.append_range(buffers);
  if (mpi.request == nullptr) return;
  for (const Access& access : buffers) {
    statement.flows.push_back(
        {make_pending_buffers_field(mpi.request->value, access.is_write, terms),
         get_retained_address(access, terms)});
  }
  if (mpi.starts_request()) return;
  for (const bool is_written : {false, true}) {
    statement.accesses.push_back(get_request_buffers(mpi.request->value, is_written, terms));
    statement.accesses.back().line = mpi.call->line;
  }
}

void describe_other_arguments(const MpiCall& mpi, Statement& statement, Terms& terms) {
  const Call& call = *mpi.call;
  const bool has_arrays =
      call.name.ends_with("all") || call.name.ends_with("any") || call.name.ends_with("some");
  const bool has_typed_buffers = mpi.kind == RoutineKind::file ||
                                 mpi.kind == RoutineKind::one_sided || mpi.has_name("MPI_Pack") ||
                                 mpi.has_name("MPI_Unpack") || mpi.has_name("MPI_Free_mem");
  for (const Argument& argument : call.arguments) {
    // Open MPI's handles are pointers to records that the program cannot see.
    const bool is_handle = argument.bytes == 0;
    if (argument.passing == Argument::Passing::value || is_handle || &argument == mpi.send.buffer ||
        &argument == mpi.receive.buffer || std::ranges::contains(mpi.tables, &argument)) {
      continue;
    }
    const Term address = argument.value != nullptr ? argument.value : terms.make_unknown_pointer();
    const bool writes = argument.passing == Argument::Passing::pointer;
    if (has_typed_buffers && argument.bytes == 1) {
      statement.accesses.append_range(get_derived_accesses(address, writes, call.line, terms));
      continue;
    }
    const bool is_single = (!has_arrays && (&argument == mpi.request || &argument == mpi.status)) ||
                           mpi.has_name("MPI_Comm_rank") || mpi.has_name("MPI_Comm_size");
    const Term bytes =
        is_single && argument.bytes > 0 ? terms.make_constant(argument.bytes) : nullptr;
    if (writes && !is_single) statement.accesses.push_back({address, bytes, false, call.line});
    statement.accesses.push_back({address, bytes, writes, call.line});
  }
}

std::uint32_t get_side_effects(const MpiCall& mpi) {
  // These give equal results for equal arguments.
  const bool is_uniform = mpi.has_name("MPI_Init") || mpi.has_name("MPI_Init_thread") ||
                          mpi.has_name("MPI_Dims_create") ||
                          (mpi.has_name("MPI_Comm_size") && !mpi.call->arguments.empty() &&
                           is_named(mpi.call->arguments[0].value, "MPI_COMM_WORLD"));
  std::uint32_t side_effects = is_uniform ? 0U : varies_by_process;
  if (mpi.has_name("MPI_Wtime")) side_effects |= reads_clock;
  if (mpi.kind != RoutineKind::local) side_effects |= communicates;
  if (mpi.kind == RoutineKind::one_sided) side_effects |= shares_memory;
  if (mpi.kind == RoutineKind::file) side_effects |= input_output | changes_files;
  return side_effects;
}

}  // namespace

std::optional<MpiCall> parse_mpi_call(const Call& call) {
  if (call.target != Call::Target::library || !call.scope.empty() || !call.name.starts_with("MPI_"))
    return std::nullopt;
  static const auto routines = make_routines();
  MpiCall mpi{.call = &call};
  const auto entry = routines.find(call.name);
  if (entry == routines.end()) return mpi;
  const std::string& letters = entry->second.arguments;
  if (!letters.empty() && letters.size() != call.arguments.size()) return mpi;
  mpi.kind = entry->second.kind;
  Message* current = &mpi.receive;
  for (std::size_t i = 0; i < letters.size(); ++i) {
    const Argument* argument = &call.arguments[i];
    const char letter = letters[i];
    if (letter == 's' || letter == 'b') current = &mpi.send;
    if (letter == 'r' || (letter == 'p' && current->peer != nullptr)) current = &mpi.receive;
    if (letter == 'b') mpi.receive.buffer = argument;
    if (letter == 'v') mpi.tables.push_back(argument);
    const std::array slots{&current->buffer, &current->buffer,   &current->buffer,
                           &current->count,  &current->datatype, &current->peer,
                           &current->tag,    &mpi.communicator,  &mpi.root,
                           &mpi.operation,   &mpi.request,       &mpi.status};
    const std::size_t slot = std::string_view{"srbntpgc0oqx"}.find(letter);
    if (slot != std::string_view::npos) *slots[slot] = argument;
  }
  for (auto [message, opposite] :
       {std::pair{&mpi.send, &mpi.receive}, std::pair{&mpi.receive, &mpi.send}}) {
    if (message->buffer == nullptr || message->datatype != nullptr) continue;
    message->count = opposite->count;
    message->datatype = opposite->datatype;
  }
  return mpi;
}

std::optional<std::int64_t> get_datatype_bytes(Term datatype) {
  static const auto sizes = [] {
    std::map<std::string, std::int64_t> table;
    const std::pair<int, const char*> rows[] = {
        {1, "CHAR SIGNED_CHAR UNSIGNED_CHAR BYTE PACKED INT8_T UINT8_T C_BOOL CXX_BOOL"},
        {2, "SHORT UNSIGNED_SHORT INT16_T UINT16_T"},
        {4, "INT UNSIGNED FLOAT INT32_T UINT32_T"},
        {8,
         "DOUBLE LONG UNSIGNED_LONG LONG_LONG LONG_LONG_INT UNSIGNED_LONG_LONG INT64_T UINT64_T "
         "AINT OFFSET 2INT FLOAT_INT C_FLOAT_COMPLEX C_COMPLEX"},
        {16, "LONG_DOUBLE C_DOUBLE_COMPLEX CXX_DOUBLE_COMPLEX DOUBLE_INT LONG_INT"}};
    for (const auto& [bytes, names] : rows) {
      for (const auto name : absl::StrSplit(names, ' ')) table["MPI_" + std::string{name}] = bytes;
    }
    return table;
  }();
  if (datatype != nullptr && datatype->op == Op::select && get_constant(datatype->left)) {
    return get_datatype_bytes(datatype->left->number != 0 ? datatype->right->left
                                                          : datatype->right->right);
  }
  const auto entry = datatype != nullptr ? sizes.find(datatype->name) : sizes.end();
  return entry == sizes.end() ? std::nullopt : std::optional{entry->second};
}

std::vector<Access> make_buffer_accesses(const MpiCall& call, const Message& message, Term datatype,
                                         Terms& terms) {
  const Term address =
      message.buffer->value != nullptr ? message.buffer->value : terms.make_unknown_pointer();
  const bool writes = &message == &call.receive;
  const auto size = get_datatype_bytes(datatype);
  if (!size) return get_derived_accesses(address, writes, call.call->line, terms);
  // A displacement may be negative.
  if (!call.tables.empty())
    return {
        {terms.make_offset(address, nullptr), terms.get_unbounded_size(), writes, call.call->line}};
  Term count =
      message.count != nullptr && counts_whole_buffer(call) ? message.count->value : nullptr;
  // A count that was narrowed to `int` is no larger than it was.
  if (count != nullptr && count->op == Op::truncate) count = count->left;
  const Term bytes = terms.make_binary(Op::multiply, count, terms.make_constant(*size));
  return {
      {address, bytes != nullptr ? bytes : terms.get_unbounded_size(), writes, call.call->line}};
}

Term make_pending_buffers_field(Term request, bool is_written, Terms& terms) {
  return terms.make_field(
      request, terms.declare_symbol({request_owner, is_written ? "written" : "read", 8, false,
                                     terms.make_constant(8)}));
}

Access get_request_buffers(Term request, bool is_written, Terms& terms) {
  return {
      terms.make_inexact(terms.make_load(make_pending_buffers_field(request, is_written, terms))),
      terms.make_constant(1), is_written};
}

void describe_mpi_call(Call& call, Statement& statement, Terms& terms) {
  const MpiCall mpi = *parse_mpi_call(call);
  call.side_effects = get_side_effects(mpi);
  if (mpi.kind == RoutineKind::other) return describe_unknown_call(call, statement, terms);
  describe_buffers(mpi, statement, terms);
  describe_other_arguments(mpi, statement, terms);
  if (mpi.kind == RoutineKind::one_sided) describe_one_sided(mpi, statement, terms);
  if (mpi.kind == RoutineKind::local || mpi.kind == RoutineKind::management)
    describe_other_effects(mpi, statement, terms);
}

}  // namespace kappa::source_mapper
