// Ranks and counts nearly always fit in 32 bits, where dividing takes a fifth of the instructions.
#pragma once

#include "runtime/warp.cuh"

namespace serrate::cuda {

/// The common path of INT64's FLOOR_DIVIDE or REMAINDER, in the form of serrate/sdk/scalar.hpp.
template <bool Remainder>
struct SmallDivision {
  static SERRATE_DEVICE bool is_common(std::int64_t a, std::int64_t b) { return (a | b) >> 32 == 0; }
  static SERRATE_DEVICE std::int64_t common(std::int64_t a, std::int64_t b) {
    const auto dividend = static_cast<std::uint32_t>(a);
    const auto divisor = larger(static_cast<std::uint32_t>(b), 1U);
    return Remainder ? dividend % divisor : static_cast<std::uint32_t>(b) == 0 ? 0 : dividend / divisor;
  }
};

}  // namespace serrate::cuda
