#include "ops/histogram/exact_sum.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <vector>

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
  const bool negative = limbs.back() < 0;
  std::vector<std::int64_t> digits(limbs.begin(), limbs.end());
  if (negative) std::transform(digits.begin(), digits.end(), digits.begin(), std::negate());
  digits.push_back(0);
  carry_limbs(digits);
  while (!digits.empty() && digits.back() == 0) digits.pop_back();
  if (digits.empty()) return 0;

  const auto bit = [&digits](int index) {
    return index / 32 < std::ssize(digits) ? static_cast<std::uint64_t>(digits[index / 32] >> (index % 32) & 1) : 0;
  };
  const int width = 32 * static_cast<int>(digits.size() - 1) +
                    static_cast<int>(std::bit_width(static_cast<std::uint64_t>(digits.back())));
  // The last place that a double has: 53 bits down, or that of the subnormals.
  const int last = std::max(width - 53, -1074 - exponent);
  std::uint64_t mantissa = 0;
  for (int index = width - 1; index >= last; --index) mantissa = mantissa << 1 | bit(index);
  const int whole_limbs = std::min(std::max(last - 1, 0) / 32, static_cast<int>(digits.size()));
  bool beyond_half = std::any_of(digits.begin(), digits.begin() + whole_limbs, std::identity());
  for (int index = 32 * whole_limbs; index < last - 1; ++index) beyond_half |= bit(index) != 0;
  if (last > 0 && bit(last - 1) != 0 && (beyond_half || (mantissa & 1) != 0)) ++mantissa;
  const double magnitude = std::ldexp(static_cast<double>(mantissa), last + exponent);
  return negative ? -magnitude : magnitude;
}

}  // namespace serrate
