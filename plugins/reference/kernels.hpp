// The eight kernels as plain serial loops. serrate/plugin.h has their contracts.
#pragma once

#include <serrate/plugin.h>

namespace kernels {

void map(const serrate_map_args& args);
void scan(const serrate_scan_args& args);
void compact(const serrate_compact_args& args);
void reduce(const serrate_reduce_args& args);
void sort(const serrate_sort_args& args);
void scatter(const serrate_scatter_args& args);
void search(const serrate_search_args& args);
void histogram(const serrate_histogram_args& args);

}  // namespace kernels
