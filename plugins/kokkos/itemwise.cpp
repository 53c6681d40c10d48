// The kernels whose items are independent: map, scatter and search.
#include "kernels.hpp"
#include "reader.hpp"

namespace serrate::kokkos {

void store_results(Context& context, const Program* program, int64_t length) {
  for_spans(
      context, "serrate::map", length, kItemsPerSpan,
      KOKKOS_LAMBDA(int64_t begin, int64_t end) { Reader(program).store(begin, end); });
}

void map(Context& context, const serrate_map_args& args) {
  const StagedProgram program(context, *args.program, args.outputs);
  store_results(context, program.get(), args.program->length);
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
