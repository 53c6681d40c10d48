// correctionlib's random numbers: XXH64 of the inputs seeds PCG32.
#pragma once

#include "runtime/graph/buffer.hpp"

namespace serrate::corrections {

/// The first two are those of GCC's standard library.
enum class Distribution { stdflat, stdnormal, normal };

/// A FLOAT64 for each item, from the bits of one or more INT64 or FLOAT64 inputs.
Buffer hashed_random(const std::vector<Buffer>& inputs, Distribution distribution);

}  // namespace serrate::corrections
