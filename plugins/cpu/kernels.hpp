// The eight kernels. serrate/plugin.h has their contracts.
#pragma once

#include "context.hpp"

namespace serrate::cpu {

void map(Context& context, const serrate_map_args& args);
void scan(Context& context, const serrate_scan_args& args);
void compact(Context& context, const serrate_compact_args& args);
void reduce(Context& context, const serrate_reduce_args& args);
void sort(Context& context, const serrate_sort_args& args);
void scatter(Context& context, const serrate_scatter_args& args);
void search(Context& context, const serrate_search_args& args);
void histogram(Context& context, const serrate_histogram_args& args);

inline int result_type(const serrate_program& program) { return program.instructions[program.results[0]].type; }

/// Calls body(begin, count) for each tile of a range.
template <class Body>
void for_each_tile(Range range, int tile, const Body& body) {
  for (int64_t begin = range.begin; begin < range.end; begin += tile) {
    body(begin, static_cast<int>(std::min<int64_t>(tile, range.end - begin)));
  }
}

}  // namespace serrate::cpu
