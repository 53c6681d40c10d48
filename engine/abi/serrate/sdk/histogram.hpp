// The bins of the histogram kernel, and its exact sums of weights.
#pragma once

#include <serrate/sdk/types.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

/// NumPy's equal bins: the last one includes `high`. The edges are finite and strictly increasing.
struct UniformBins {
  double low, high, width, scale;
  std::int64_t count;

  SERRATE_FN UniformBins(std::int64_t bins, double from, double to)
      : low(from),
        high(to),
        width((to - from) / static_cast<double>(bins)),
        scale(static_cast<double>(bins) / (to - from)),
        count(bins) {}

  SERRATE_FN double edge(std::int64_t index) const {
    return index == count ? high : static_cast<double>(index) * width + low;
  }

  /// 0 below the range, 1 to count in it, count + 1 above it, and -1 for NaN. A whole number, computed without
  /// branches.
  SERRATE_FN double slot_as_float(double x) const {
    const auto last = static_cast<double>(count - 1);
    const double estimate = sdk::floor((x - low) * scale);
    const double bin = estimate < last ? estimate : last;
    // Rounding can leave the estimate one bin out, so the edges decide.
    const double down = x < bin * width + low ? 1.0 : 0.0;
    const double raised = bin + (x >= (bin + 1) * width + low ? 1.0 : 0.0);
    const double inside = (raised < last ? raised : last) + 1 - down;
    return x < low ? 0.0 : x > high ? last + 2 : is_nan(x) ? -1.0 : inside;
  }

  SERRATE_FN std::int64_t slot(double x) const { return static_cast<std::int64_t>(slot_as_float(x)); }
};

/// A shortcut for vector loops. Rounding moves an item's position, and the edges, by under 2^-49 of the larger end of
/// the range, so an item that is clearly inside a bin needs no comparison with its edges.
class QuickBins {
 public:
  SERRATE_FN explicit QuickBins(const UniformBins& bins)
      : low_(bins.low), scale_(bins.scale), overflow_(static_cast<double>(bins.count + 1)) {
    const double far_end = sdk::abs(bins.low) > sdk::abs(bins.high) ? sdk::abs(bins.low) : sdk::abs(bins.high);
    const double margin = 0x1p-46 * far_end * bins.scale;
    // Subnormal widths are too coarse for the bound.
    clear_ = bins.width >= 0x1p-1022 ? 0.5 - (0x1p-46 > margin ? 0x1p-46 : margin) : 0;
  }

  SERRATE_FN bool is_sure(double x) const { return sdk::abs(position(x) - sdk::floor(position(x)) - 0.5) < clear_; }

  /// That of UniformBins where is_sure(x), and otherwise some slot.
  SERRATE_FN double slot_as_float(double x) const {
    const double slot = sdk::floor(position(x)) + 1;
    const double raised = slot > 0 ? slot : 0;
    return raised < overflow_ ? raised : overflow_;
  }

 private:
  SERRATE_FN double position(double x) const { return (x - low_) * scale_; }

  double low_, scale_, overflow_;
  double clear_;  // Nearer the middle of its bin than this, an item is clearly inside.
};

// A slot's limbs: three counts of weights that are not finite, then two fixed-point numbers in base 2^32, least
// significant limb first. Limbs are signed and carries are left to the reader, so additions commute.
inline constexpr int kNanLimb = 0;
inline constexpr int kPositiveInfinityLimb = 1;
inline constexpr int kNegativeInfinityLimb = 2;
inline constexpr int kSumLimb = 3;  // In units of 2^-1074.
inline constexpr int kSumLimbs = 67;
inline constexpr int kSquareLimb = kSumLimb + kSumLimbs;  // In units of 2^-2148.
inline constexpr int kSquareLimbs = 2 * kSumLimbs;
static_assert(kSquareLimb + kSquareLimbs == SERRATE_WEIGHT_LIMBS);

/// Calls add(limb, amount) a few times, which together add the weight and its square, exactly, to a slot. One weight
/// changes a limb by less than 2^32.
template <class Add>
SERRATE_FN void add_weight(double weight, const Add& add) {
  constexpr std::uint64_t kDigit = 0xffffffffU;
  const auto bits = bit_cast<std::uint64_t>(weight);
  const bool negative = (bits >> 63) != 0;
  const auto exponent = static_cast<int>(bits >> 52 & 0x7ff);
  if (exponent == 0x7ff) {
    add(is_nan(weight) ? kNanLimb : negative ? kNegativeInfinityLimb : kPositiveInfinityLimb, std::int64_t{1});
    return;
  }
  const std::uint64_t mantissa = (bits & 0xfffffffffffffU) | (exponent == 0 ? 0 : std::uint64_t{1} << 52);
  const int shift = exponent == 0 ? 0 : exponent - 1;

  const auto spread = [&add](int first, int position, const std::uint64_t* digits, int count, std::int64_t sign) {
    std::uint64_t carry = 0;
    for (int k = 0; k <= count; ++k) {
      carry = (carry >> 32) | (k < count ? digits[k] << (position % 32) : 0);
      const auto amount = static_cast<std::int64_t>(carry & 0xffffffffU);
      if (amount != 0) add(first + position / 32 + k, sign * amount);
    }
  };
  const std::uint64_t digits[2] = {mantissa & kDigit, mantissa >> 32};
  spread(kSumLimb, shift, digits, 2, negative ? -1 : 1);

  const std::uint64_t low = digits[0] * digits[0];
  const std::uint64_t middle = 2 * digits[0] * digits[1] + (low >> 32);
  const std::uint64_t high = digits[1] * digits[1] + (middle >> 32);
  const std::uint64_t square[4] = {low & kDigit, middle & kDigit, high & kDigit, high >> 32};
  spread(kSquareLimb, 2 * shift, square, 4, 1);
}

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
