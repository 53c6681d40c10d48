// What the process may use of this machine.
#pragma once

#include <cstdint>
#include <span>

#include "loops.hpp"

namespace serrate::cpu {

struct Variant {
  const char* name;
  const Loops* loops;
};

/// The instruction sets that this processor can run, the best first.
std::span<const Variant> usable_variants();

/// SERRATE_THREADS if it is set, otherwise the processors that affinity and control groups allow. Throws if the
/// variable is not a positive number.
int default_thread_count();

/// Physical memory, or a control group's limit if that is lower.
std::int64_t usable_memory();

}  // namespace serrate::cpu
