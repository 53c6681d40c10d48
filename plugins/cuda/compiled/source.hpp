// A job as CUDA source.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/job.hpp"

namespace serrate::cuda::compiled {

/// The name of the one kernel in a source. A reduction's takes a Reduction, and any other's takes Spans and Sinks; then
/// come the program's lists and the words.
inline constexpr const char* kKernelName = "serrate_compiled";

struct Source {
  /// It holds no address, length or constant, so jobs that differ only in those share a kernel.
  std::string text;
  /// Those values.
  std::vector<std::uint64_t> words;
  bool uses_lists = false;
};

/// Whether write_source takes the job: its lengths are below 2^31, and it has no weights.
bool is_compilable(const Job& job);

Source write_source(const Job& job);

}  // namespace serrate::cuda::compiled
