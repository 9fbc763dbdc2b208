// Describes the effects of MPI routines and the roles of their arguments.
#pragma once

#include "source-mapper/ir/program.h"

namespace kappa::source_mapper {

/// The send or receive arguments of a call. An argument that the routine lacks is null.
struct Message {
  const Argument* buffer = nullptr;
  const Argument* count = nullptr;
  const Argument* datatype = nullptr;
  const Argument* peer = nullptr;
  const Argument* tag = nullptr;
};

struct MpiCall {
  enum class Kind : std::uint8_t {
    local,  // involves no other process
    message,
    collective,
    wait,
    test,
    probe,
    start,  // of persistent requests
    one_sided,
    file,
    management,  // of communicators, groups, datatypes, requests and MPI itself
    other,       // not described
  };
  const Call* call = nullptr;
  Kind kind = Kind::other;
  Message send;
  Message receive;
  const Argument* communicator = nullptr;
  const Argument* root = nullptr;
  const Argument* operation = nullptr;
  const Argument* request = nullptr;
  const Argument* status = nullptr;
  std::vector<const Argument*> tables;  // arrays of counts and displacements, read until completion

  bool has_name(std::string_view name) const { return call->name == name; }
  bool is_send() const { return kind == Kind::message && send.peer != nullptr; }
  bool is_receive() const { return receive.peer != nullptr; }  // includes probes
  bool is_blocking() const { return request == nullptr || kind == Kind::wait; }
  /// Whether the sender learns that the receive has been posted.
  bool is_synchronous() const {
    return has_name("MPI_Ssend") || has_name("MPI_Issend") || has_name("MPI_Ssend_init");
  }
  /// Whether it starts an operation that a later call completes.
  bool starts_request() const {
    return request != nullptr && (kind == Kind::message || kind == Kind::collective);
  }
  bool is_buffered() const {
    return has_name("MPI_Bsend") || has_name("MPI_Ibsend") || has_name("MPI_Bsend_init");
  }
  bool is_ready_mode() const {
    return has_name("MPI_Rsend") || has_name("MPI_Irsend") || has_name("MPI_Rsend_init");
  }
};

/// Assigns roles to the arguments of `call`. Returns nullopt if it is not an MPI call. The result
/// points into `call`.
std::optional<MpiCall> parse_mpi_call(const Call& call);

/// Returns the size of `datatype` in bytes, or nullopt unless it is a known predefined datatype.
std::optional<std::int64_t> get_datatype_bytes(Term datatype);

/// Returns the buffer accesses of `message`, which is `call.send` or `call.receive` and has a
/// buffer. `datatype` is the resolved value of its datatype argument.
std::vector<Access> make_buffer_accesses(const MpiCall& call, const Message& message, Term datatype,
                                         Terms& terms);

/// Returns an access to the buffers of all operations that the request at the address `request` may
/// represent: the receive buffers if `is_written`, and otherwise the send buffers.
Access get_request_buffers(Term request, bool is_written, Terms& terms);

/// Returns the address of the field in which the request at `request` stores the addresses of its
/// receive buffers (if `is_written`) or send buffers until completion.
Term make_pending_buffers_field(Term request, bool is_written, Terms& terms);

/// Adds the effects of the MPI call `call` to `statement`, which contains it.
void describe_mpi_call(Call& call, Statement& statement, Terms& terms);

}  // namespace kappa::source_mapper
