// Prefix sums, in place, once the program has filled the output.
#include <serrate/sdk/fold.hpp>

#include "kernels.hpp"
#include "pieces.hpp"

namespace serrate::kokkos {
namespace {

template <class T>
KOKKOS_INLINE_FUNCTION T sum_in_place(T* items, int64_t count) {
  T total = 0;
  for (int64_t i = 0; i < count; ++i) {
    total += items[i];
    items[i] = sdk::settle(total);
  }
  return total;
}

// The rule of fold.hpp. The totals of the blocks form lists too, so each level is the same call.
template <class T>
void scan_lists(Context& context, T* items, const Lists& lists) {
  for_each(
      context, "serrate::scan::short", lists.lists.count, kListsPerSpan, KOKKOS_LAMBDA(int64_t list) {
        if (lists.size(list) <= sdk::kScanBlock) sum_in_place(items + lists.start(list), lists.size(list));
      });
  const Pieces blocks(context, lists, sdk::kScanBlock, sdk::kScanBlock);
  if (blocks.count() == 0) return;
  const Piece* block = blocks.data();
  const Temporary<T> storage(context, blocks.count());
  T* totals = storage.data();
  for_each(
      context, "serrate::scan::blocks", blocks.count(), kPiecesPerSpan,
      KOKKOS_LAMBDA(int64_t k) { totals[k] = sum_in_place(items + block[k].begin, block[k].size); });
  scan_lists(context, totals, blocks.by_list());
  for_each(
      context, "serrate::scan::carry", blocks.count(), kPiecesPerSpan, KOKKOS_LAMBDA(int64_t k) {
        const Piece own = block[k];
        if (own.number == 0) return;
        const T carry = totals[k - 1];
        for (int64_t i = own.begin; i < own.begin + own.size; ++i) items[i] = sdk::settle(carry + items[i]);
      });
}

// Integers may be added in any order, so Kokkos can choose it.
void scan_integers(uint64_t* items, int64_t count, bool first_is_zero) {
  Kokkos::parallel_scan(
      "serrate::scan::integers", Policy(0, count), KOKKOS_LAMBDA(int64_t i, uint64_t & total, bool is_final) {
        total += first_is_zero && i == 0 ? 0 : items[i];
        if (is_final) items[i] = total;
      });
}

}  // namespace

void scan(Context& context, const serrate_scan_args& args) {
  const int type = result_type(*args.program);
  const int64_t lead = args.leading_zero != 0 ? 1 : 0;
  auto* integers = static_cast<uint64_t*>(args.output);
  const serrate_output output{lead != 0 ? integers + 1 : args.output, type, 0};
  map(context, {sizeof(serrate_map_args), args.program, &output});
  const Lists lists{args.lists, args.program->length};
  if (type == SERRATE_FLOAT32) return scan_lists(context, static_cast<float*>(args.output), lists);
  if (type == SERRATE_FLOAT64) return scan_lists(context, static_cast<double*>(args.output), lists);
  if (args.lists.offsets != nullptr) return scan_lists(context, integers, lists);
  scan_integers(integers, lists.length + lead, lead != 0);
}

}  // namespace serrate::kokkos
