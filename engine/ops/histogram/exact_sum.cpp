#include "ops/histogram/exact_sum.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <serrate/sdk/histogram.hpp>

namespace serrate {

void carry_limbs(std::span<std::int64_t> limbs) {
  std::int64_t carry = 0;
  for (std::int64_t& limb : limbs.first(limbs.size() - 1)) {
    // Most limbs are zero, and stay so.
    if ((limb | carry) == 0) continue;
    carry += limb;
    limb = carry & 0xffffffff;
    carry >>= 32;
  }
  limbs.back() += carry;
}

double round_limbs(std::span<const std::int64_t> limbs, int exponent) {
  __extension__ using Wide = unsigned __int128;
  // With one more limb, the last of a number that is not negative fits 32 bits too.
  std::array<std::int64_t, sdk::kSquareLimbs + 1> room;
  std::span digits(room.data(), limbs.size() + 1);
  *std::ranges::copy(limbs, digits.begin()).out = 0;
  carry_limbs(digits);
  const bool negative = digits.back() < 0;
  if (negative) {
    std::ranges::transform(digits, digits.begin(), std::negate());
    carry_limbs(digits);
  }
  while (!digits.empty() && digits.back() == 0) digits = digits.first(digits.size() - 1);
  if (digits.empty()) return 0;

  // Three digits hold the mantissa and the bit after it. Of the others it only matters whether one is not zero.
  Wide top = 0;
  const auto count = static_cast<int>(digits.size());
  for (int k = count - 1; k >= count - 3; --k) top = top << 32 | (k < 0 ? 0 : digits[k]);
  if (std::ranges::any_of(digits.first(std::max(count - 3, 0)), std::identity())) top |= 1;
  const int unit = exponent + 32 * (count - 3);
  const int width = 64 + static_cast<int>(std::bit_width(static_cast<std::uint64_t>(digits.back())));
  // The last place that a double has: 53 bits down, or that of the subnormals. Beyond the width, all round to zero.
  const int dropped = std::min(std::max(width - 53, -1074 - unit), width + 1);
  const Wide half = Wide{1} << (dropped - 1);
  const auto mantissa = static_cast<std::uint64_t>((top + half - 1 + (top >> dropped & 1)) >> dropped);
  const double magnitude = std::ldexp(static_cast<double>(mantissa), unit + dropped);
  return negative ? -magnitude : magnitude;
}

}  // namespace serrate
