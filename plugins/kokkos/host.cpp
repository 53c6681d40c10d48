// The vector loops of host spaces. This is compiled once for each instruction set, so it uses nothing inline from
// Kokkos or the standard library, whose copies the linker would merge.
#include <serrate/sdk/histogram.hpp>

#include "interpreter.hpp"

namespace serrate::kokkos::SERRATE_SDK_TARGET {
namespace {

// Each list that starts in the batch writes its number at its first item, and a running maximum fills the rest. `list`
// holds the first item or an earlier one, and is moved up.
void find_lists(const Program& program, int64_t begin, int64_t& list, int64_t* lists) {
  const int64_t* offsets = program.lists.offsets;
  if (offsets[list + 1] <= begin) list += sdk::bisect(offsets + list + 1, program.lists.count - list, begin, true);
  const int64_t end = begin + kHostBatch < program.end ? begin + kHostBatch + 1 : program.end;
  int64_t current = list;
  int64_t starts[kHostBatch + 1] = {};
  for (; offsets[list + 1] < end; ++list) starts[offsets[list + 1] - begin] = list + 1;
  for (int k = 0; k < kHostBatch; ++k) lists[k] = current = starts[k] > current ? starts[k] : current;
}

void store(const Program& program, int64_t begin, int64_t end) {
  using Machine = Interpreter<kHostBatch>;
  Machine::Register registers[SERRATE_MAX_INSTRUCTIONS];  // Only those in use are ever touched.
  int64_t lists[kHostBatch] = {};
  for (int64_t list = 0; begin < end; begin += kHostBatch) {
    if (program.uses_lists) find_lists(program, begin, list, lists);
    Machine::store(program, registers, begin, lists);
  }
}

// An item with no slot gets bins + 2.
template <class T>
void find_slots(const sdk::UniformBins bins, const T* values, int count, std::int32_t* __restrict slots) {
  const auto none = static_cast<std::int32_t>(bins.count + 2);
  if constexpr (sdk::kIsFloat<T>) {
    const sdk::QuickBins quick(bins);
    int64_t doubtful = 0;
    for (int k = 0; k < count; ++k) {
      slots[k] = static_cast<std::int32_t>(quick.slot_as_float(values[k]));
      doubtful |= quick.is_sure(values[k]) ? 0 : -1;
    }
    if (doubtful == 0) return;
    for (int k = 0; k < count; ++k) {
      const auto slot = static_cast<std::int32_t>(bins.slot_as_float(values[k]));
      slots[k] = slot >= 0 ? slot : none;
    }
  } else {
    for (int k = 0; k < count; ++k)
      slots[k] = values[k] < sdk::to_word(bins.count + 2) ? static_cast<std::int32_t>(values[k]) : none;
  }
}

template <class T>
void tally_as(const sdk::UniformBins bins, const T* values, const sdk::Bool* present, int64_t begin, int64_t end,
              std::uint32_t* table) {
  constexpr int kAhead = 4 * kHostBatch;
  const auto none = static_cast<std::int32_t>(bins.count + 2);
  for (; begin < end; begin += kHostBatch) {
    const int count = end - begin < kHostBatch ? static_cast<int>(end - begin) : kHostBatch;
    std::int32_t slots[kHostBatch];
    prefetch_items(values, begin + kAhead, kHostBatch);
    find_slots(bins, values + begin, count, slots);
    if (present != nullptr) {
      for (int k = 0; k < count; ++k) slots[k] = present[begin + k] != 0 ? slots[k] : none;
    }
    int k = 0;
    for (; k + kTallyCopies <= count; k += kTallyCopies) {
      std::int32_t group[kTallyCopies];
      __builtin_memcpy(group, slots + k, sizeof group);
      for (int copy = 0; copy < kTallyCopies; ++copy) ++table[int64_t{group[copy]} * kTallyCopies + copy];
    }
    for (; k < count; ++k) ++table[int64_t{slots[k]} * kTallyCopies];
  }
}

void tally(const serrate_histogram_args& args, int type, const void* values, const std::uint8_t* present, int64_t begin,
           int64_t end, std::uint32_t* table) {
  const sdk::UniformBins bins(args.bins, args.low, args.high);
  if (type == SERRATE_FLOAT32) return tally_as(bins, static_cast<const float*>(values), present, begin, end, table);
  if (type == SERRATE_FLOAT64) return tally_as(bins, static_cast<const double*>(values), present, begin, end, table);
  tally_as(bins, static_cast<const uint64_t*>(values), present, begin, end, table);
}

}  // namespace

constinit const HostLoops kHostLoops = {store, tally};

}  // namespace serrate::kokkos::SERRATE_SDK_TARGET
