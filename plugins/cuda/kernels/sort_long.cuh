// Sorts longer lists: a block radix-sorts each run, and the runs of a list are merged in pairs, pass by pass.
#pragma once

#include <algorithm>
#include <cub/block/block_radix_sort.cuh>

#include "kernels/sort_job.cuh"

namespace serrate::cuda {

template <class Key, class Shape, bool IsForTuring = kIsForTuring>
using BlockSort =
    cub::BlockRadixSort<Key, Shape::kThreads, Shape::kItems, std::uint16_t,
                        IsForTuring ? std::min(Shape::kDigitBits, kMostTuringDigitBits) : Shape::kDigitBits, false>;

template <class Key, class Shape, bool IsForTuring = kIsForTuring>
union RunStorage {
  typename BlockSort<Key, Shape, IsForTuring>::TempStorage sort;
  Key keys[Shape::kCapacity];
};

/// Sorts a run in each block: into the output if `partial` is null, else to its place in the order of `runs`.
template <class Key, class Shape>
__global__ void __launch_bounds__(Shape::kThreads)
    sort_runs(const SortJob<Key> job, const Run* runs, const SortedItems<Key> partial) {
  auto& storage = *reinterpret_cast<RunStorage<Key, Shape>*>(shared_memory);
  const Run run = runs[blockIdx.x];
  const std::int64_t first_rank = run.number * Shape::kCapacity;
  const std::int64_t start = job.start_of(run.list) + first_rank;
  const int count = clamp_to(job.stop_of(run.list) - start, Shape::kCapacity);
  const Key* values = job.values + start;
  const auto thread = static_cast<int>(threadIdx.x);

  Key keys[Shape::kItems];
  std::uint16_t ranks[Shape::kItems];
#pragma unroll
  for (int k = 0; k < Shape::kItems; ++k) keys[k] = __ldg(values + smaller(k * Shape::kThreads + thread, count - 1));
#pragma unroll
  for (int k = 0; k < Shape::kItems; ++k) storage.keys[k * Shape::kThreads + thread] = job.key(keys[k]);
  __syncthreads();
#pragma unroll
  for (int k = 0; k < Shape::kItems; ++k) {
    const int rank = thread * Shape::kItems + k;
    ranks[k] = static_cast<std::uint16_t>(rank);
    // The sort is stable, so the padding stays behind real keys that equal it.
    keys[k] = rank < count ? storage.keys[rank] : ~Key{0};
  }
  __syncthreads();
  BlockSort<Key, Shape>(storage.sort).SortBlockedToStriped(keys, ranks);

  const SortedItems<Key> to = partial.values == nullptr ? SortedItems<Key>::output_of(job).from(start)
                                                        : partial.from(std::int64_t{blockIdx.x} * Shape::kCapacity);
#pragma unroll
  for (int k = 0; k < Shape::kItems; ++k) {
    const int place = k * Shape::kThreads + thread;
    if (place < count && to.values != nullptr) to.values[place] = __ldg(values + ranks[k]);
    if (place < count && to.ranks != nullptr) to.ranks[place] = first_rank + ranks[k];
  }
}

template <class Key>
inline constexpr int kMergeItems = LargeBlock<Key>::kItems* kMergeThreads;
template <class Key>
inline constexpr int kMergesPerRun = LargeBlock<Key>::kCapacity / kMergeItems<Key>;

/// Merges the `count` keys in shared memory, the first `split` of them with the rest, into the places they came from.
template <int Items, class Key>
SERRATE_DEVICE void merge_places(const Key* keys, int split, int count, std::uint16_t* sources) {
  const int diagonal = smaller(static_cast<int>(threadIdx.x) * Items, count);
  int left = larger(0, diagonal - (count - split));
  for (int high = smaller(diagonal, split); left < high;) {
    const int middle = (left + high) / 2;
    if (keys[middle] <= keys[split + diagonal - 1 - middle]) {
      left = middle + 1;
    } else {
      high = middle;
    }
  }
  int right = split + diagonal - left;
  Key left_key = keys[smaller(left, count - 1)];
  Key right_key = keys[smaller(right, count - 1)];
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    const bool from_left = right >= count || (left < split && left_key <= right_key);
    const int source = from_left ? left++ : right++;
    sources[threadIdx.x * Items + k] = static_cast<std::uint16_t>(source);
    (from_left ? left_key : right_key) = keys[smaller(source + 1, count - 1)];
  }
}

/// Merges sorted stretches of `width` items in pairs. A list's last pass writes the output, and later ones skip it.
template <class Key>
__global__ void __launch_bounds__(kMergeThreads) merge_runs(const SortJob<Key> job, const Run* runs, std::int64_t width,
                                                            SortedItems<Key> from, SortedItems<Key> to) {
  constexpr int kItems = LargeBlock<Key>::kItems;
  constexpr std::int64_t kRunItems = LargeBlock<Key>::kCapacity;
  __shared__ Key keys[kMergeItems<Key>];
  __shared__ std::uint16_t sources[kMergeItems<Key>];
  __shared__ std::int64_t splits[2];

  const std::int64_t entry = blockIdx.x / kMergesPerRun<Key>;
  const Run run = runs[entry];
  const std::int64_t length = job.stop_of(run.list) - job.start_of(run.list);
  const std::int64_t first = run.number * kRunItems + blockIdx.x % kMergesPerRun<Key> * kMergeItems<Key>;
  if (length <= width || first >= length) return;
  const int count = clamp_to(length - first, kMergeItems<Key>);
  const std::int64_t base = (entry - run.number) * kRunItems;
  const std::int64_t pair = first / (2 * width) * (2 * width);
  from = from.from(base + pair);
  to = length <= 2 * width ? SortedItems<Key>::output_of(job).from(job.start_of(run.list) + first)
                           : to.from(base + first);

  // Two warps find how many items of the left stretch go before this block's share, and before its end.
  if (const int warp = warp_in_block(); warp < 2) {
    const std::int64_t left_length = smaller(width, length - pair);
    const std::int64_t right_length = smaller(width, length - pair - left_length);
    const std::int64_t diagonal = first - pair + warp * count;
    const std::int64_t split = warp_partition_point(
        larger<std::int64_t>(0, diagonal - right_length), smaller(diagonal, left_length), [&](std::int64_t left) {
          return job.key(from.values[left]) <= job.key(from.values[width + diagonal - 1 - left]);
        });
    if (lane_id() == 0) splits[warp] = split;
  }
  __syncthreads();
  const auto split = static_cast<int>(splits[1] - splits[0]);
  const std::int64_t left_shift = splits[0];
  const std::int64_t right_shift = width + (first - pair - splits[0]) - split;
  const auto origin = [&](int place) { return place + (place < split ? left_shift : right_shift); };
  const auto place_of = [&](int k) { return k * kMergeThreads + static_cast<int>(threadIdx.x); };

  Key values[kItems];
#pragma unroll
  for (int k = 0; k < kItems; ++k) values[k] = __ldg(from.values + origin(smaller(place_of(k), count - 1)));
#pragma unroll
  for (int k = 0; k < kItems; ++k) keys[place_of(k)] = job.key(values[k]);
  __syncthreads();
  merge_places<kItems>(keys, split, count, sources);
  __syncthreads();
  // Keys lose a NaN's bits and a zero's sign, so the values take their place.
#pragma unroll
  for (int k = 0; k < kItems; ++k) keys[place_of(k)] = values[k];
  __syncthreads();
#pragma unroll 4
  for (int place = static_cast<int>(threadIdx.x); place < count; place += kMergeThreads) {
    if (to.values != nullptr) to.values[place] = keys[sources[place]];
    if (to.ranks != nullptr) to.ranks[place] = __ldg(from.ranks + origin(sources[place]));
  }
}

}  // namespace serrate::cuda
