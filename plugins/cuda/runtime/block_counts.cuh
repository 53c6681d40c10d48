// A histogram that a block keeps at the start of its shared memory.
#pragma once

#include "runtime/job.hpp"
#include "runtime/warp.cuh"

namespace serrate::cuda {

/// Calls body(), which may use count_slot(), on every thread of the block.
template <class Body>
SERRATE_DEVICE void block_count(const Sinks& sinks, const Body& body) {
  auto* counts = reinterpret_cast<std::uint32_t*>(shared_memory);
  const int shared_slots = sinks.shared_slots;
  if (shared_slots != 0) {
    for (int slot = threadIdx.x; slot < shared_slots; slot += blockDim.x) counts[slot] = 0;
    __syncthreads();
  }
  body();
  if (shared_slots != 0) {
    __syncthreads();
    for (int slot = threadIdx.x; slot < shared_slots; slot += blockDim.x) {
      if (counts[slot] != 0) atomic_add(sinks.counts + slot, counts[slot]);
    }
  }
}

template <bool Shared>
SERRATE_DEVICE void count_slot(const Sinks& sinks, std::uint64_t slot) {
  if constexpr (Shared) {
    atomicAdd(reinterpret_cast<std::uint32_t*>(shared_memory) + static_cast<std::uint32_t>(slot), 1U);
  } else {
    atomic_add(sinks.counts + slot, 1);
  }
}

}  // namespace serrate::cuda
