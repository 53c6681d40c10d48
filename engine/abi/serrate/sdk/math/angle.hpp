// Reduction of an angle by a whole number of quarter turns.
#pragma once

#include <cstdint>
#include <serrate/sdk/math/wide.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {
namespace math {
namespace detail {

/// The angle quadrant * pi/2 + rest, with |rest| <= 0.79. Only the two low bits of the quadrant have meaning.
template <class T>
struct Angle {
  Bits<T> quadrant;
  Wide<T> rest;
};

/// Up to here, three floats hold enough of pi/2 for the arguments that come closest to a multiple of it.
template <class T>
inline constexpr T moderate_angle_limit = by_precision<T>(0x1p17f, 0x1p40);

/// Cody and Waite's method, for 0 <= x <= `moderate_angle_limit`.
template <class T>
SERRATE_FN Angle<T> reduce_moderate_angle(T x) {
  constexpr Wide<T> quarter_turn = half_pi<T>();
  constexpr T third_part = by_precision<T>(-1.7151245e-15f, -1.4973849048591698e-33);
  const T shifted = fma(x, T(0.6366197723675814), rounding_shift<T>);
  const T n = shifted - rounding_shift<T>;
  const T exact = fma(n, -quarter_turn.high, x);
  // Rounding this product on its own keeps `exact - high` exact, however much cancels.
  const T high = exact - n * quarter_turn.low;
  const T low = fma(n, -third_part, fma(n, -quarter_turn.low, exact - high));
  return {to_bits(shifted), {high, low}};
}

/// The 32 bits of 2/pi whose first has the weight 2^-position, for -63 <= position <= 1184.
SERRATE_FN std::uint32_t bits_of_two_over_pi(int position) {
  static constexpr std::uint32_t words[] = {
      0x00000000, 0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
      0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e,
      0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
      0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d,
      0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab};
  const int index = position + 63;
  const std::uint64_t pair = (std::uint64_t{words[index / 32]} << 32) | words[index / 32 + 1];
  return static_cast<std::uint32_t>(pair >> (32 - index % 32));
}

/// Payne and Hanek's method, for a finite x >= 1.
///
/// x is a 53-bit integer times 2^exponent, so the leading bits of 2/pi add only whole turns to x * 2/pi. The next 192
/// give it modulo 4 with 137 good bits after the point, of which no double cancels more than 62.
SERRATE_FN Angle<double> reduce_large_angle(double x) {
  constexpr int limb_count = 6;
  constexpr std::uint64_t implicit_bit = std::uint64_t{1} << 52;
  const int exponent = static_cast<int>(to_bits(x) >> 52) - 1075;
  const std::uint64_t integer = (to_bits(x) & (implicit_bit - 1)) | implicit_bit;

  // Most significant first, with the point after the second bit.
  std::uint32_t limbs[limb_count];
  std::uint64_t carry = 0;
  for (int i = limb_count - 1; i >= 0; --i) {
    const std::uint64_t factor = bits_of_two_over_pi(exponent - 1 + 32 * i);
    const std::uint64_t low = factor * (integer & 0xffffffff) + (carry & 0xffffffff);
    limbs[i] = static_cast<std::uint32_t>(low);
    carry = factor * (integer >> 32) + (carry >> 32) + (low >> 32);
  }

  double weight = 0x1p-30;
  const double leading = limbs[0] * weight;
  const double quadrant = rint(leading);
  Wide<double> fraction{leading - quadrant, 0};
  for (int i = 1; i < limb_count; ++i) {
    weight *= 0x1p-32;
    fraction = add(fraction, limbs[i] * weight);
  }
  return {static_cast<std::uint64_t>(quadrant), normalise(multiply(fraction, half_pi<double>()))};
}

SERRATE_FN Angle<float> reduce_large_angle(float x) {
  const Angle<double> angle = reduce_large_angle(static_cast<double>(x));
  return {static_cast<std::uint32_t>(angle.quadrant), wide_constant<float>(angle.rest.high, angle.rest.low)};
}

}  // namespace detail

}  // namespace math
}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
