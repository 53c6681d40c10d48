// Cuts a long job into several launches, since a running kernel cannot be cancelled.
#pragma once

#include <algorithm>

#include "runtime/context.hpp"
#include "runtime/tuning.hpp"

namespace serrate::cuda {

/// Calls queue(first, last) for consecutive slices of `count` parts, each of `part_items` items, so that a long job can
/// be cancelled between them.
template <class Queue>
void in_slices(Context& context, const serrate_program& program, std::int64_t count, int part_items,
               const Queue& queue) {
  const std::int64_t work = std::int64_t{part_items} * (program.instruction_count + kWorkPerItem);
  const std::int64_t step = kMostQueuedWork / work;
  for (std::int64_t first = 0; first < count; first += step) {
    const std::int64_t parts = std::min(step, count - first);
    context.make_room(parts * work);
    queue(first, first + parts);
  }
}

}  // namespace serrate::cuda
