// The kernels whose items are independent: map, scatter and search.
#include <serrate/sdk/search.hpp>

#include "columns.hpp"
#include "kernels.hpp"

namespace serrate::kokkos {

void map(Context& context, const serrate_map_args& args) {
  store_values(context, *args.program, {0, args.program->length}, args.program->results, args.outputs,
               args.program->result_count);
}

void scatter(Context& context, const serrate_scatter_args& args) {
  for_each(
      context, "serrate::scatter", args.length, kItemsPerSpan, KOKKOS_LAMBDA(int64_t i) {
        const int64_t position = args.positions[i];
        if (position >= 0 && position < args.output_length) args.output[position] = args.values[i];
      });
}

void search(Context& context, const serrate_search_args& args) {
  for_each(
      context, "serrate::search", args.needle_length, kItemsPerSpan,
      KOKKOS_LAMBDA(int64_t i) { args.output[i] = sdk::search_item(args, i); });
}

}  // namespace serrate::kokkos
