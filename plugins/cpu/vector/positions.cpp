// The steps for ramps, such as INDEX, and for LIST and RANK.
//
// No branch depends on a list's length. Each list that starts in the tile writes a mark at its first item, holding its
// number and that position, and a running maximum carries the marks over the other items.
#include <serrate/sdk/search.hpp>

#include "variant.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {
namespace {

using Marks = Vector<std::int32_t>;

// A tile can span any number of empty lists, and a mark has only so many bits for them.
bool fits_marks(const Frame& frame) { return frame.last_list - frame.first_list < int64_t{1} << (31 - kTileBits); }

SERRATE_FN std::size_t item_count(const Frame& frame) { return static_cast<std::size_t>(frame.blocks) * kBlock; }

SERRATE_FN Marks running_maximum(Marks marks) {
#if defined(__AVX2__)
  marks = larger(marks, __builtin_shufflevector(marks, marks, 0, 0, 1, 2, 4, 4, 5, 6));
  marks = larger(marks, __builtin_shufflevector(marks, marks, 0, 1, 0, 1, 4, 5, 4, 5));
  return larger(marks, __builtin_shufflevector(marks, marks, 0, 1, 2, 3, 3, 3, 3, 3));
#else
  marks = larger(marks, __builtin_shufflevector(marks, marks, 0, 0, 1, 2));
  return larger(marks, __builtin_shufflevector(marks, marks, 0, 1, 0, 1));
#endif
}

SERRATE_FN Marks last_lane(Marks marks) {
#if defined(__AVX2__)
  return __builtin_shufflevector(marks, marks, 7, 7, 7, 7, 7, 7, 7, 7);
#else
  return __builtin_shufflevector(marks, marks, 3, 3, 3, 3);
#endif
}

int64_t search_list(const Frame& frame, int64_t index) {
  return smaller(sdk::list_of(frame.lists, index), frame.last_list);
}

}  // namespace

void fill_ramp(const Step& step, Frame& frame) {
  auto* out = items<uint64_t>(frame, step.out);
  const uint64_t first = frame.words[step.out] + frame.begin;
  const std::size_t count = item_count(frame);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) out[i] = first + i;
}

void mark_lists(const Step& /*step*/, Frame& frame) {
  if (!fits_marks(frame)) return;
  auto* marks = reinterpret_cast<std::int32_t*>(frame.marks);
  const std::size_t count = item_count(frame);
  __builtin_memset(marks, 0, count * sizeof *marks);
  const int64_t later_lists = frame.last_list - frame.first_list;
  if (later_lists == 0) return;
  const int64_t* offsets = frame.lists.offsets + frame.first_list;
  const int64_t begin = frame.begin;
  const auto mark = [marks](int64_t list, int64_t position) {
    marks[position] = static_cast<std::int32_t>((list << kTileBits) + position);
  };
  int64_t list = 1;
  for (; list + kLoadsAhead <= later_lists; list += kLoadsAhead) {
    int64_t positions[kLoadsAhead];
    for (int k = 0; k < kLoadsAhead; ++k) positions[k] = offsets[list + k] - begin;
    for (int k = 0; k < kLoadsAhead; ++k) mark(list + k, positions[k]);
  }
  for (; list <= later_lists; ++list) mark(list, offsets[list] - begin);
  Marks carried{};
  for (std::size_t i = 0; i < count; i += kLanes<std::int32_t>) {
    const Marks local = running_maximum(load(marks + i));
    store(marks + i, larger(local, carried));
    carried = larger(carried, last_lane(local));
  }
}

void fill_list(const Step& step, Frame& frame) {
  auto* __restrict out = items<int64_t>(frame, step.out);
  const auto* marks = reinterpret_cast<const std::uint32_t*>(frame.marks);
  const std::size_t count = item_count(frame);
  const int64_t first = frame.first_list;
  if (fits_marks(frame)) {
    for (std::size_t i = 0; i < count; ++i) out[i] = first + (marks[i] >> kTileBits);
  } else {
    for (std::size_t i = 0; i < count; ++i) out[i] = search_list(frame, frame.begin + i);
  }
}

void fill_rank(const Step& step, Frame& frame) {
  auto* __restrict out = items<int64_t>(frame, step.out);
  const auto* marks = reinterpret_cast<const std::uint32_t*>(frame.marks);
  const auto count = static_cast<std::uint32_t>(item_count(frame));
  const int64_t begin = frame.begin;
  if (!fits_marks(frame)) {
    for (int64_t i = 0; i < count; ++i) out[i] = begin + i - frame.lists.offsets[search_list(frame, begin + i)];
    return;
  }
  for (std::uint32_t i = 0; i < count; ++i) out[i] = i - (marks[i] & (kLargestTile - 1));
  // The first list may have begun in an earlier tile.
  const int64_t earlier = begin - sdk::list_start(frame.lists, frame.first_list);
  const int64_t stop = frame.first_list == frame.last_list ? count : frame.lists.offsets[frame.first_list + 1] - begin;
  for (int64_t i = 0; i < stop; ++i) out[i] += earlier;
}

void fill_regular_list(const Step& step, Frame& frame) {
  auto* __restrict out = items<int64_t>(frame, step.out);
  const int64_t size = step.length;
  int64_t list = frame.begin / size;
  int64_t left = size - frame.begin % size;
  for (int block = frame.blocks; block > 0; --block, out += kBlock) {
    for (int64_t i = 0; i < kBlock; ++i) out[i] = i < left ? list : list + 1;
    list += left <= kBlock ? 1 : 0;
    left += (left <= kBlock ? size : 0) - kBlock;
  }
}

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
