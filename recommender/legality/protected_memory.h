// The memory that other code must not conflict with between the start of an MPI operation and its
// completion.
#pragma once

#include "recommender/legality/message_order.h"

namespace kappa::recommender {

/// An access of an MPI operation, which lasts from its start to its completion.
struct ProtectedAccess {
  source_mapper::Access access;
  std::string name;  // such as "`edge`"
  bool is_buffer = false;
};

/// Appends `buffer` to `protected_accesses`, with the variables that its address and size are
/// computed from.
void add_protected_buffer(std::vector<ProtectedAccess>& protected_accesses,
                          const ProtectedAccess& buffer, source_mapper::Terms& terms);

/// Returns the reads of `statement`, without those of its children and callees. `fallback_name`
/// describes those that are not of a variable.
std::vector<ProtectedAccess> collect_reads(const source_mapper::Statement& statement,
                                           const char* fallback_name);

/// Returns the accesses of `call` to its buffers, request, status and arguments, as far as they
/// move in `direction`.
std::vector<ProtectedAccess> collect_call_accesses(TransformContext& context,
                                                   const source_mapper::MpiCall& call,
                                                   Direction direction);

/// Returns the buffers of the operations that `wait` may complete.
std::vector<ProtectedAccess> find_completed_buffers(TransformContext& context,
                                                    const source_mapper::MpiCall& wait);

/// Returns the buffers of other operations that may be incomplete at `call`. A program may take the
/// completion of `call` as proof that they are free, as when a reply follows a send whose request
/// was freed.
std::vector<ProtectedAccess> find_pending_buffers(TransformContext& context,
                                                  const source_mapper::MpiCall& call);

}  // namespace kappa::recommender
