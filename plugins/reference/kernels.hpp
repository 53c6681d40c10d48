// The eight kernels as plain serial loops. serrate/plugin.h has their contracts.
#pragma once

#include <serrate/plugin.h>

#include <serrate/sdk/boundary.hpp>

namespace kernels {

using serrate::sdk::Cancellation;

void map(const serrate_map_args& args, const Cancellation& cancellation);
void scan(const serrate_scan_args& args, const Cancellation& cancellation);
void compact(const serrate_compact_args& args, const Cancellation& cancellation);
void reduce(const serrate_reduce_args& args, const Cancellation& cancellation);
void sort(const serrate_sort_args& args, const Cancellation& cancellation);
void scatter(const serrate_scatter_args& args, const Cancellation& cancellation);
void search(const serrate_search_args& args, const Cancellation& cancellation);
void histogram(const serrate_histogram_args& args, const Cancellation& cancellation);

}  // namespace kernels
