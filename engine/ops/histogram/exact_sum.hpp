// The host's side of the histogram kernel's fixed-point sums: numbers in base 2^32, least significant limb first.
#pragma once

#include <cstdint>
#include <span>

namespace serrate {

/// Applies the carries, so that every limb but the last is from 0 to 2^32 - 1. Equal numbers then have equal limbs.
void carry_limbs(std::span<std::int64_t> limbs);

/// The nearest double to a number of at most sdk::kSquareLimbs limbs, carried or not, in units of 2^exponent.
double round_limbs(std::span<const std::int64_t> limbs, int exponent);

}  // namespace serrate
