// Keeps the process within a memory limit by spilling large tables to a temporary file. All
// functions are thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kappa::base {

/// Returns the bytes available to this process: the minimum of the machine's, its control groups'
/// and its Slurm step's.
std::uint64_t get_free_memory();

/// Sets the limit on the process's resident memory. There is none by default.
void set_memory_limit(std::uint64_t bytes);

/// Accounts for `bytes` that tables allocate (positive) or free (negative).
void count_table_memory(std::int64_t bytes);
/// Whether tables can allocate another `bytes` without spilling.
bool can_allocate_table_memory(std::size_t bytes);

/// Maps `bytes` of zero pages from an unlinked temporary file. Throws InputError if the disk is
/// full.
void* map_spill_memory(std::size_t bytes);
/// `data` is a result of `map_spill_memory`.
void unmap_spill_memory(void* data);

}  // namespace kappa::base
