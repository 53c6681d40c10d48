// Sorts each list by the method that suits its length. The host learns which longer lists there are while the short
// ones are being sorted, and so launches, and allocates, only what they need.
#include <algorithm>
#include <utility>

#include "kernels/kernels.hpp"
#include "kernels/sort_long.cuh"
#include "kernels/sort_short.cuh"
#include "runtime/transfer.hpp"

namespace serrate::cuda {
namespace {

// The block that holds a list, or kMerged if none does.
enum Size { kSmall, kMedium, kLarge, kMerged, kSizes };

struct Census {
  std::int64_t runs[kSizes];
  std::int64_t longest;
};

struct Queues {
  Census* census;
  Run* runs[kSizes];
};

// Enough independent loads for a thread to hide their latency.
constexpr int kThreadLists = 4;

template <class Key>
SERRATE_DEVICE void enqueue(const Queues& queues, std::int64_t list, std::int64_t length) {
  constexpr std::int64_t kRunItems = LargeBlock<Key>::kCapacity;
  const Size size = length <= SmallBlock::kCapacity    ? kSmall
                    : length <= MediumBlock::kCapacity ? kMedium
                    : length <= kRunItems              ? kLarge
                                                       : kMerged;
  const std::int64_t count = (length + kRunItems - 1) / kRunItems;
  Run* runs = queues.runs[size] + atomic_add(queues.census->runs + size, count);
#pragma unroll 1
  for (std::int64_t number = 0; number < count; ++number) runs[number] = {list, number};
  if (size == kMerged) atomicMax(reinterpret_cast<long long*>(&queues.census->longest), length);
}

template <class Key>
__global__ void take_census(const SortJob<Key> job, const __grid_constant__ Queues queues) {
  const std::int64_t first = std::int64_t{blockIdx.x} * kBlockThreads * kThreadLists + threadIdx.x;
  std::int64_t lengths[kThreadLists];
#pragma unroll
  for (int k = 0; k < kThreadLists; ++k) {
    const std::int64_t list = first + k * kBlockThreads;
    lengths[k] = list < job.lists.count ? job.stop_of(list) - job.start_of(list) : 0;
  }
#pragma unroll
  for (int k = 0; k < kThreadLists; ++k) {
    if (lengths[k] > kLongestCountedList) enqueue<Key>(queues, first + k * kBlockThreads, lengths[k]);
  }
}

template <class Shape, class Key>
void sort_in_blocks(Context& context, const SortJob<Key>& job, const Run* runs, std::int64_t count,
                    const SortedItems<Key>& partial = {}) {
  static_assert(sizeof(RunStorage<Key, Shape, true>) <= kTuringSharedBytes);
  // A GPU with less than this runs Turing's code.
  const std::size_t shared = std::min<std::size_t>(sizeof(RunStorage<Key, Shape, false>), context.shared_bytes());
  launch(context, sort_runs<Key, Shape>, {count, Shape::kThreads, shared}, job, runs, partial);
}

template <class Key>
void sort_and_merge(Context& context, const SortJob<Key>& job, const Run* runs, const Census& census) {
  constexpr std::int64_t kRunItems = LargeBlock<Key>::kCapacity;
  const std::int64_t places = census.runs[kMerged] * kRunItems;
  const Scratch<Key> values(context, 2 * places);
  const Scratch<std::int64_t> ranks(context, job.positions ? 2 * places : 0);
  SortedItems<Key> from{values.get(), ranks.get()};
  SortedItems<Key> to{values.get() + places, job.positions ? ranks.get() + places : nullptr};
  sort_in_blocks<LargeBlock<Key>>(context, job, runs, census.runs[kMerged], from);
  for (std::int64_t width = kRunItems; width < census.longest; width *= 2) {
    launch(context, merge_runs<Key>, {census.runs[kMerged] * kMergesPerRun<Key>, kMergeThreads}, job, runs, width, from,
           to);
    std::swap(from, to);
  }
}

template <class Key>
void sort_as(Context& context, const serrate_sort_args& args) {
  const SortJob<Key> job{.values = static_cast<const Key*>(args.values.data),
                         .length = args.values.length,
                         .lists = args.lists,
                         .output = args.output,
                         .dtype = args.values.dtype,
                         .descending = args.descending != 0,
                         .positions = args.positions != 0};
  const auto sort_short_lists = [&] {
    const Spans spans(context.processors(), job.length, kListSpanTiles);
    launch(context, sort_by_counting<Key>, {spans.blocks(kBlockWarps), kBlockThreads}, spans, job);
  };
  if (job.length <= kLongestCountedList) return sort_short_lists();
  if (job.lists.count == 1 && job.length >= kShortestRadixList && job.length <= INT32_MAX) {
    return sort_by_radix(context, job);
  }

  // The fewest items that a run of each size stands for.
  constexpr std::int64_t kLeast[kSizes] = {kLongestCountedList, SmallBlock::kCapacity, MediumBlock::kCapacity,
                                           LargeBlock<Key>::kCapacity / 2};
  std::int64_t starts[kSizes + 1] = {};
  for (int size = 0; size < kSizes; ++size) starts[size + 1] = starts[size] + job.length / kLeast[size];
  const Scratch<Census> counted(context, 1);
  const Scratch<Run> runs(context, starts[kSizes]);
  Queues queues{counted.get()};
  for (int size = 0; size < kSizes; ++size) queues.runs[size] = runs.get() + starts[size];

  context.zero(counted.get(), sizeof(Census));
  launch(context, take_census<Key>, {divide_up(job.lists.count, kBlockThreads * kThreadLists), kBlockThreads}, job,
         queues);
  const Readback readback(context, counted.get(), sizeof(Census));
  if (job.lists.count > 1) sort_short_lists();
  Census census{};
  readback.wait_into(&census);

  sort_in_blocks<SmallBlock>(context, job, queues.runs[kSmall], census.runs[kSmall]);
  sort_in_blocks<MediumBlock>(context, job, queues.runs[kMedium], census.runs[kMedium]);
  sort_in_blocks<LargeBlock<Key>>(context, job, queues.runs[kLarge], census.runs[kLarge]);
  sort_and_merge(context, job, queues.runs[kMerged], census);
}

}  // namespace

void sort(Context& context, const serrate_sort_args& args) {
  if (sdk::item_size(args.values.dtype) == 4) return sort_as<std::uint32_t>(context, args);
  sort_as<std::uint64_t>(context, args);
}

}  // namespace serrate::cuda
