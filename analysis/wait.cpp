#include "analysis/wait.h"

namespace kappa::analysis {

void Waits::set_waits(model::LocationId id, WaitBuffer buffer, model::Step step_count) {
  base::Column<Wait>& waits = buffer.rows;
  waits.shrink_to_fit();
  buffer.distant_syncs.shrink_to_fit();
  base::Column<Block> blocks(waits.empty() ? 0 : step_count / block_steps + 1);
  for (const Wait& wait : waits) {
    Block& block = blocks[wait.step / block_steps];
    const unsigned shift = 2 * (wait.step % block_steps);
    ++block.first_row;
    block.counts += (block.counts >> shift & 3) != 3 ? 1U << shift : 0;
  }
  std::uint32_t total = 0;
  for (Block& block : blocks) total += std::exchange(block.first_row, total);
  blocks_[id] = std::move(blocks);
  (*this)[id] = std::move(waits);
  distant_syncs_[id] = std::move(buffer.distant_syncs);
}

model::Step Waits::find_distant_sync_step(model::LocationId id, std::uint32_t row) const {
  const base::Column<WaitBuffer::DistantSync>& distant_syncs = distant_syncs_[id];
  return distant_syncs[base::find_partition_point(
                           distant_syncs.size(), distant_syncs.size() * row / (*this)[id].size(),
                           [&](std::size_t position) { return distant_syncs[position].row < row; })]
      .sync_step;
}

}  // namespace kappa::analysis
