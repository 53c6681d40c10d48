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

template <class T>
void find_slots_as(const sdk::UniformBins bins, const T* values, int count, std::int32_t* __restrict slots) {
  for (int k = 0; k < count; ++k) slots[k] = static_cast<std::int32_t>(bins.slot_as_float(values[k]));
}

void find_slots(const serrate_histogram_args& args, int type, const void* values, int count, std::int32_t* slots) {
  const sdk::UniformBins bins(args.bins, args.low, args.high);
  if (type == SERRATE_FLOAT32) return find_slots_as(bins, static_cast<const float*>(values), count, slots);
  find_slots_as(bins, static_cast<const double*>(values), count, slots);
}

}  // namespace

constinit const HostLoops kHostLoops = {store, find_slots};

}  // namespace serrate::kokkos::SERRATE_SDK_TARGET
