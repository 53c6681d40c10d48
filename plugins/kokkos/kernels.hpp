// The eight kernels. serrate/plugin.h has their contracts. The caller holds Kokkos and waits for the launches.
#pragma once

#include "context.hpp"

namespace serrate::kokkos {

void map(Context& context, const serrate_map_args& args);
void scan(Context& context, const serrate_scan_args& args);
void compact(Context& context, const serrate_compact_args& args);
void reduce(Context& context, const serrate_reduce_args& args);
void sort(Context& context, const serrate_sort_args& args);
void scatter(Context& context, const serrate_scatter_args& args);
void search(Context& context, const serrate_search_args& args);
void histogram(Context& context, const serrate_histogram_args& args);

inline int result_type(const serrate_program& program) { return program.instructions[program.results[0]].type; }

}  // namespace serrate::kokkos
