// The sizes that decide speed and never a result. They were chosen for the H100 and H200.
#pragma once

#include <cstddef>
#include <cstdint>

namespace serrate::cuda {

inline constexpr int kWarpSize = 32;

/// Whether this is device code for Turing, which has half the threads of later GPUs and 64 KiB of shared memory.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool kIsForTuring = true;
#else
inline constexpr bool kIsForTuring = false;
#endif
inline constexpr std::size_t kTuringSharedBytes = 64 * 1024;

// ---- Programs

/// Items that a thread takes through each step: enough to hide a dispatch, few enough to stay in registers.
inline constexpr int kThreadItems = 8;
/// The items that a warp evaluates at once.
inline constexpr int kTile = kWarpSize * kThreadItems;
/// Warps work alone, so a block only has to be large enough to reach full occupancy.
inline constexpr int kBlockWarps = 4;
inline constexpr int kBlockThreads = kBlockWarps * kWarpSize;
/// Holds the interpreter to 64 registers, so that a short program has 32 warps' loads in flight.
inline constexpr int kInterpreterBlocks = 8;
/// Allows 72 where it shares them with a reduction.
inline constexpr int kReducingInterpreterBlocks = 7;
/// A warp's shared memory for the loads that start together, which leaves room for a dozen warps.
inline constexpr int kLoadBatchBytes = 16 * 1024;
/// With this many arrays to gather from, overlapping their latencies repays the slots and the slower copies.
inline constexpr int kLeastOverlappedGathers = 4;
/// A smaller array is a table, which stays in the caches and so has no latency to overlap.
inline constexpr std::int64_t kLeastOverlappedLength = 1 << 14;
/// The items that a long function takes at once. Unrolling all would crowd the instruction cache.
inline constexpr int kTurnItems = 2;
/// Consecutive tiles for one warp. Short spans keep neighbouring warps in the same DRAM pages.
inline constexpr int kFlatSpanTiles = 4;
/// The same where a span begins with a search for its first list, which it must repay.
inline constexpr int kListSpanTiles = 16;
/// Spans shrink until each multiprocessor has this many, so that the last ones to finish leave little idle.
inline constexpr int kSpansPerProcessor = 128;
/// Beyond this many lists in a tile, nearly all empty, bisecting them is quicker than reading them.
inline constexpr int kMostListsToRead = 1024;

// ---- Cancellation

/// The instructions, summed over items, that may be queued at once. Most run in 10 ms and the slowest in under a
/// second.
inline constexpr std::int64_t kMostQueuedWork = std::int64_t{1} << 33;
/// What an item costs beside its instructions.
inline constexpr int kWorkPerItem = 4;
/// The most items of one list that a launch multiplies in series: about a tenth of a second.
inline constexpr std::int64_t kLongestSerialRun = 1 << 19;

// ---- Compiled programs

/// Below this a launch takes longer than interpreting does.
inline constexpr std::int64_t kFewestCompiledItems = 1 << 16;
/// A program is hot once it has had this many items and, if no cache on disk would keep its kernel, this many runs.
inline constexpr int kHotRuns = 4;
inline constexpr std::int64_t kHotItems = 1 << 22;
/// These bound the memory of a process that keeps making new programs.
inline constexpr std::size_t kMostWatchedPrograms = 1024;
inline constexpr std::size_t kMostCompiledPrograms = 1024;
/// Rows are computed together up to about this many instructions, beyond which their values would leave the registers.
inline constexpr int kCompiledTurnSize = 384;
inline constexpr int kFewestCompiledRows = 2;
/// Holds a kernel to 64 registers. With fewer, long programs spill.
inline constexpr int kCompiledBlocks = 8;
/// The items that a reduction computes before it folds them.
inline constexpr int kCompiledWindow = 2 * kTile;

// ---- Histograms

/// Up to here a block counts in shared memory, without crowding out the program's slots.
inline constexpr int kMostSharedWords = 8192;
/// Every block ends by adding its counts to the same few addresses, so there are only enough to fill the GPU this
/// often.
inline constexpr int kHistogramWaves = 4;

// ---- Reductions

/// Items plus lists for one warp: enough to repay the search that finds its share.
inline constexpr int kLongestReduceSpan = 2048;
/// Where the order is free, a warp takes over sooner than sdk::kShortList, so that one list holds up no 31 others.
inline constexpr int kLongestUnorderedLaneList = 32;
/// Each lane prefetches one offset in this many. Reaching further ahead makes DRAM send some of them twice.
inline constexpr int kOffsetPrefetchStride = 8;
/// What a warp stages at once from a plain array. With kPlainReduceBlocks it nearly fills shared memory.
inline constexpr int kWindowBytes = 4096;
inline constexpr int kPlainReduceBlocks = kIsForTuring ? 4 : 12;

// ---- Prefix sums

/// Up to here, neighbouring lanes' blocks share enough cache lines for each lane to read its own.
inline constexpr int kLongestUnstagedBlock = 24;
/// What a warp stages of each lane's block at once: a cache line.
inline constexpr int kScanPieceBytes = 128;

// ---- Sorting

/// Up to here, counting the smaller keys of its list for each item beats a block's radix sort.
inline constexpr int kLongestCountedList = 256;
/// Holds that kernel to 64 registers, which its items need.
inline constexpr int kCountingSortBlocks = 8;

/// A block's radix sort. Odd item counts make its reads of shared memory free of conflicts.
template <int Threads, int Items, int DigitBits>
struct BlockShape {
  static constexpr int kThreads = Threads;
  static constexpr int kItems = Items;
  static constexpr int kDigitBits = DigitBits;
  static constexpr int kCapacity = Threads * Items;
};

/// A sort costs as much as a full block's, so capacities go up by about three, to the most that registers hold.
using SmallBlock = BlockShape<128, 9, 4>;
using MediumBlock = BlockShape<256, 15, 5>;
template <class Key>
using LargeBlock = BlockShape<512, sizeof(Key) == 4 ? 23 : 15, 6>;
/// The counters of wider digits do not fit in Turing's shared memory.
inline constexpr int kMostTuringDigitBits = 5;
/// The threads of a merge, each with as many items as in LargeBlock.
inline constexpr int kMergeThreads = 128;
/// From here on, a single list takes fewer launches by radix than by merging.
inline constexpr std::int64_t kShortestRadixList = 1 << 18;

// ---- Transfers

/// One core copies about a fifth of what the bus can take.
inline constexpr int kMostCopyThreads = 8;
/// Long enough to hide the cost of starting a transfer, short enough to stay in a core's cache.
inline constexpr std::size_t kStageBytes = std::size_t{1} << 20;
/// Below this, starting threads costs more than the driver's own staging of a download.
inline constexpr std::size_t kLeastStagedBytes = std::size_t{4} << 20;
/// The driver stages one upload at a time, which would hold up the parts of a stream. Below this it takes microseconds.
inline constexpr std::size_t kLeastStagedUploadBytes = std::size_t{64} << 10;
/// Reads up to this size land in a pinned page, which spares the driver its staging.
inline constexpr std::size_t kMailboxBytes = 4096;

}  // namespace serrate::cuda
