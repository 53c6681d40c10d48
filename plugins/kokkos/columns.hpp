// Programs run in one kernel, into memory, and the other kernels read plain arrays.
#pragma once

#include <deque>
#include <serrate/sdk/types.hpp>

#include "context.hpp"

namespace serrate::kokkos {

/// The best that this processor can run.
const HostLoops& host_loops();

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
};

/// How many items a kernel with a small result computes at once, so that its memory does not grow with its input.
int64_t slab_size();

/// Writes each of `values`, which name instructions, to its output.
void store_values(Context& context, const serrate_program& program, Range items, const std::int32_t* values,
                  const serrate_output* outputs, int count);

/// A program's results and `present` for some of its items, in the default memory space for as long as this lives.
class Columns {
 public:
  /// With `outputs`, results have those dtypes; without, their value types.
  Columns(Context& context, const serrate_program& program, Range items, const serrate_output* outputs = nullptr);

  template <class T = void>
  const T* result(int which = 0) const {
    return static_cast<const T*>(results_[which]);
  }
  /// Null if every item is.
  const sdk::Bool* present() const { return present_; }

 private:
  std::deque<Temporary<std::uint8_t>> storage_;
  const void* results_[SERRATE_MAX_RESULTS] = {};
  const sdk::Bool* present_ = nullptr;
};

}  // namespace serrate::kokkos
