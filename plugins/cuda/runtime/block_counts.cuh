// A histogram that a block keeps at the start of its shared memory.
#pragma once

#include "runtime/job.hpp"
#include "runtime/warp.cuh"

namespace serrate::cuda {

SERRATE_DEVICE void flush_limbs(const Sinks& sinks, const std::uint32_t* words) {
  for (int at = threadIdx.x; at < sinks.shared_slots * SharedLimbs::kCount; at += blockDim.x) {
    const int slot = at / SharedLimbs::kCount;
    const int place = at % SharedLimbs::kCount;
    const std::uint32_t* low = words + slot * SharedLimbs::kWords + place;
    const auto sum = static_cast<std::int64_t>(std::uint64_t{low[SharedLimbs::kCount]} << 32 | *low);
    if (sum != 0) atomic_add(sinks.counts + slot * SERRATE_WEIGHT_LIMBS + SharedLimbs::limb_at(place), sum);
  }
}

/// Calls body(), which may use count_slot() or weigh_slot(), on every thread of the block.
template <class Body>
SERRATE_DEVICE void block_count(const Sinks& sinks, const Body& body) {
  auto* counts = reinterpret_cast<std::uint32_t*>(shared_memory);
  const int shared_slots = sinks.shared_slots;
  if (shared_slots != 0) {
    for (int word = threadIdx.x; word < shared_slots * sinks.slot_words; word += blockDim.x) counts[word] = 0;
    __syncthreads();
  }
  body();
  if (shared_slots != 0) {
    __syncthreads();
    if (sinks.slot_words != 1) return flush_limbs(sinks, counts);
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

SERRATE_DEVICE void weigh_slot(std::int64_t* output, bool is_shared, std::uint64_t slot, double weight) {
  sdk::add_weight(weight, [=](int limb, std::int64_t amount) {
    const int place = SharedLimbs::place_of(limb);
    if (!is_shared || place < 0) {
      atomic_add(output + slot * SERRATE_WEIGHT_LIMBS + limb, amount);
      return;
    }
    auto* low = reinterpret_cast<std::uint32_t*>(shared_memory) + static_cast<int>(slot) * SharedLimbs::kWords + place;
    const auto half = static_cast<std::uint32_t>(amount);
    const std::uint32_t carry = atomicAdd(low, half) + half < half ? 1 : 0;
    const std::uint32_t high = static_cast<std::uint32_t>(amount >> 32) + carry;
    if (high != 0) atomicAdd(low + SharedLimbs::kCount, high);
  });
}

}  // namespace serrate::cuda
