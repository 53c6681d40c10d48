// The command line of serrate-conformance.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace serrate::matrix {

using Names = std::vector<std::string>;

struct Options {
  Names backends, plugins, required, filters, exclusions;
  std::string junit, html, scalars;
  std::uint64_t seed = 1;
  int repeat = 1;
  int jobs = 1;     ///< Seeds of one case that run at once.
  int timeout = 0;  ///< Seconds for one case.
  bool list = false;
  bool full = false;
  bool in_process = false;
};

}  // namespace serrate::matrix
