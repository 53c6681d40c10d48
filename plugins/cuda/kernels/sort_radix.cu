// Sorts one giant list with CUB's radix sort, on only the bits that the range of its keys needs. So a hundred distinct
// integers take one pass, where merging takes a dozen.
#include <algorithm>
#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/sort_job.cuh"
#include "runtime/transfer.hpp"

namespace serrate::cuda {
namespace {

// Both are maxima, so that they can start from zero.
struct KeyRange {
  unsigned long long low_complement;
  unsigned long long high;
};

template <class Body>
SERRATE_DEVICE void for_each_item(std::int64_t length, const Body& body) {
  const std::int64_t threads = std::int64_t{gridDim.x} * blockDim.x;
#pragma unroll 4
  for (std::int64_t i = thread_in_grid(); i < length; i += threads) body(i);
}

template <class Key>
__global__ void find_range(const SortJob<Key> job, KeyRange* range) {
  std::uint64_t low = UINT64_MAX;
  std::uint64_t high = 0;
  for_each_item(job.length, [&](std::int64_t i) {
    const std::uint64_t key = job.key(__ldg(job.values + i));
    low = smaller(low, key);
    high = larger(high, key);
  });
  low = warp_min(low);
  high = ~warp_min(~high);
  if (lane_id() != 0) return;
  atomicMax(&range->low_complement, static_cast<unsigned long long>(~low));
  atomicMax(&range->high, static_cast<unsigned long long>(high));
}

// A payload is the value itself if that is wanted and fits, and otherwise its rank.
template <class Key>
SERRATE_DEVICE bool carries_values(const SortJob<Key>& job) {
  return sizeof(Key) == 4 && !job.positions;
}

template <class Key, class Digits>
__global__ void make_pairs(const SortJob<Key> job, Key low, Digits* keys, std::uint32_t* payloads) {
  for_each_item(job.length, [&](std::int64_t i) {
    const Key bits = __ldg(job.values + i);
    keys[i] = static_cast<Digits>(job.key(bits) - low);
    payloads[i] = carries_values(job) ? static_cast<std::uint32_t>(bits) : static_cast<std::uint32_t>(i);
  });
}

template <class Key>
__global__ void write_output(const SortJob<Key> job, const std::uint32_t* payloads) {
  const SortedItems<Key> to = SortedItems<Key>::output_of(job);
  for_each_item(job.length, [&](std::int64_t i) {
    const std::uint32_t payload = __ldg(payloads + i);
    if (job.positions) {
      to.ranks[i] = payload;
    } else {
      to.values[i] = carries_values(job) ? payload : __ldg(job.values + payload);
    }
  });
}

template <class Digits, class Key>
void sort_pairs(Context& context, const SortJob<Key>& job, const Grid& grid, Key low, int bits) {
  const Scratch<Digits> first_keys(context, job.length);
  const Scratch<Digits> second_keys(context, job.length);
  const Scratch<std::uint32_t> first_payloads(context, job.length);
  const Scratch<std::uint32_t> second_payloads(context, job.length);
  cub::DoubleBuffer<Digits> keys(first_keys.get(), second_keys.get());
  cub::DoubleBuffer<std::uint32_t> payloads(first_payloads.get(), second_payloads.get());
  launch(context, make_pairs<Key, Digits>, grid, job, low, keys.Current(), payloads.Current());
  std::size_t bytes = 0;
  const auto sort_with = [&](void* room) {
    check(cub::DeviceRadixSort::SortPairs(room, bytes, keys, payloads, static_cast<int>(job.length), 0, bits,
                                          context.stream()),
          "sort");
  };
  // With no room, CUB only says how much it needs.
  sort_with(nullptr);
  const Scratch<char> room(context, static_cast<std::int64_t>(bytes));
  sort_with(room.get());
  launch(context, write_output<Key>, grid, job, payloads.Current());
}

}  // namespace

template <class Key>
void sort_by_radix(Context& context, const SortJob<Key>& job) {
  const Grid grid{context.resident_blocks(kBlockThreads), kBlockThreads};
  const Scratch<KeyRange> found(context, 1);
  context.zero(found.get(), sizeof(KeyRange));
  launch(context, find_range<Key>, grid, job, found.get());
  KeyRange range{};
  download(context, &range, found.get(), sizeof range);
  const auto low = static_cast<Key>(~range.low_complement);
  const int bits = std::max(1, static_cast<int>(std::bit_width(range.high - low)));
  if (bits <= 8) return sort_pairs<std::uint8_t>(context, job, grid, low, bits);
  if (bits <= 32) return sort_pairs<std::uint32_t>(context, job, grid, low, bits);
  sort_pairs<Key>(context, job, grid, low, bits);
}

template void sort_by_radix(Context&, const SortJob<std::uint32_t>&);
template void sort_by_radix(Context&, const SortJob<std::uint64_t>&);

}  // namespace serrate::cuda
