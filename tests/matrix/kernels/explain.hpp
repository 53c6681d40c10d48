// Says what a kernel was asked to do for one item of one output, so that a failure can be understood without a
// debugger.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <string>

namespace serrate::matrix {

/// An item of one of the outputs that a Call returns.
struct Place {
  int output;
  std::int64_t index;
};

/// The call, its program, and the operands that decide the item. All arrays must be in host memory.
std::string explain(const serrate_map_args& args, Place place);
std::string explain(const serrate_scan_args& args, Place place);
std::string explain(const serrate_compact_args& args, Place place);
std::string explain(const serrate_reduce_args& args, Place place);
std::string explain(const serrate_sort_args& args, Place place);
std::string explain(const serrate_scatter_args& args, Place place);
std::string explain(const serrate_search_args& args, Place place);
std::string explain(const serrate_histogram_args& args, Place place);

}  // namespace serrate::matrix
