// What the 32 lanes of a warp do together. All of them must call each function here that names the warp.
#pragma once

#include <cstdint>

#include "runtime/tuning.hpp"

#define SERRATE_DEVICE __device__ __forceinline__
/// For a large lambda, which would otherwise be called, with all that it captures in local memory.
#define SERRATE_INLINE __attribute__((always_inline))

namespace serrate::cuda {

inline constexpr unsigned kWholeWarp = 0xffffffffU;

/// A block's dynamic shared memory.
extern __shared__ __align__(16) char shared_memory[];

/// Hides where a value came from, so that the compiler neither recomputes it nor moves its uses ahead of this point.
SERRATE_DEVICE std::uint32_t opaque(std::uint32_t value) {
  asm volatile("" : "+r"(value));
  return value;
}

SERRATE_DEVICE int lane_id() { return static_cast<int>(opaque(threadIdx.x % kWarpSize)); }

/// Through a shuffle, from which the compiler learns that all lanes agree.
SERRATE_DEVICE int warp_in_block() { return __shfl_sync(kWholeWarp, static_cast<int>(threadIdx.x / kWarpSize), 0); }

SERRATE_DEVICE std::int64_t warp_in_grid() {
  return std::int64_t{blockIdx.x} * (blockDim.x / kWarpSize) + warp_in_block();
}

SERRATE_DEVICE std::int64_t warps_in_grid() { return std::int64_t{gridDim.x} * (blockDim.x / kWarpSize); }
SERRATE_DEVICE std::int64_t thread_in_grid() { return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

template <class T>
SERRATE_DEVICE T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SERRATE_DEVICE T larger(T a, T b) {
  return a < b ? b : a;
}

/// `value` brought into 0 to `most`.
SERRATE_DEVICE int clamp_to(std::int64_t value, int most) {
  return value < 0 ? 0 : value > most ? most : static_cast<int>(value);
}

SERRATE_DEVICE std::int64_t atomic_add(std::int64_t* sum, std::int64_t amount) {
  return static_cast<std::int64_t>(
      atomicAdd(reinterpret_cast<unsigned long long*>(sum), static_cast<unsigned long long>(amount)));
}

SERRATE_DEVICE std::uint32_t warp_min(std::uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kWholeWarp, value);
#else
  for (int step = kWarpSize / 2; step > 0; step /= 2) value = smaller(value, __shfl_xor_sync(kWholeWarp, value, step));
  return value;
#endif
}

SERRATE_DEVICE std::uint64_t warp_min(std::uint64_t value) {
  const auto high = static_cast<std::uint32_t>(value >> 32);
  const std::uint32_t least = warp_min(high);
  return std::uint64_t{least} << 32 | warp_min(high == least ? static_cast<std::uint32_t>(value) : UINT32_MAX);
}

/// The inclusive prefix sum over lanes.
SERRATE_DEVICE std::uint64_t warp_prefix_sum(std::uint64_t value) {
#pragma unroll
  for (int step = 1; step < kWarpSize; step *= 2) {
    const std::uint64_t before = __shfl_up_sync(kWholeWarp, value, step);
    if (lane_id() >= step) value += before;
  }
  return value;
}

/// The first position from `low` to `high` at which `is_before` turns false, with 32 probes in each round trip.
template <class Predicate>
SERRATE_DEVICE std::int64_t warp_partition_point(std::int64_t low, std::int64_t high, const Predicate& is_before) {
  while (low < high) {
    const std::int64_t stride = (high - low + kWarpSize - 1) / kWarpSize;
    const std::int64_t probe = low + (lane_id() + 1) * stride - 1;
    low += __popc(__ballot_sync(kWholeWarp, probe < high && is_before(probe))) * stride;
    high = smaller(high, low + stride - 1);
  }
  return low;
}

/// Starts copying an item of 4, 8 or 16 bytes to shared memory. If it is not `wanted`, zero arrives and nothing is
/// read.
template <class T>
SERRATE_DEVICE void start_copy(T* to, const T* from, bool wanted = true) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(to));
  if constexpr (sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(wanted ? 16 : 0)
                 : "memory");
  } else {
    asm volatile(
        "{ .reg .pred skip; setp.eq.u32 skip, %3, 0; cp.async.ca.shared.global [%0], [%1], %2, skip; }" ::"r"(address),
        "l"(from), "n"(sizeof(T)), "r"(static_cast<int>(wanted))
        : "memory");
  }
#else
  *to = wanted ? *from : T{};
#endif
}

/// Waits until every copy that the warp has started is visible to all its lanes.
SERRATE_DEVICE void warp_finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncwarp();
}

SERRATE_DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

}  // namespace serrate::cuda
