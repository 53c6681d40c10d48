// The eight kernels. serrate/plugin.h has their contracts.
#pragma once

#include <serrate/plugin.h>

#include "runtime/context.hpp"

namespace serrate::cuda {

void map(Context& context, const serrate_map_args& args);
void scan(Context& context, const serrate_scan_args& args);
void compact(Context& context, const serrate_compact_args& args);
void reduce(Context& context, const serrate_reduce_args& args);
void sort(Context& context, const serrate_sort_args& args);
void scatter(Context& context, const serrate_scatter_args& args);
void search(Context& context, const serrate_search_args& args);
void histogram(Context& context, const serrate_histogram_args& args);

/// Loads a small kernel on the current device, which fails if this build has no code for it.
cudaError_t try_loading_code();

/// The lowest compute capability that this build has code for, as 90 for 9.0.
int oldest_architecture();

}  // namespace serrate::cuda
