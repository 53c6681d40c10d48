// The instruction sets of this machine.
#pragma once

#include <span>

#include "loops.hpp"

namespace serrate::cpu {

struct Variant {
  const char* name;
  const Loops* loops;
};

/// The instruction sets that this processor can run, the best first.
std::span<const Variant> usable_variants();

}  // namespace serrate::cpu
