#include "ops/ufunc/composite.hpp"

#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <span>
#include <tuple>

#include "layout/dtype.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate::composite {
namespace {

using B = const Buffer&;

constexpr int kFractionBits = DBL_MANT_DIG - 1;
constexpr int kExponentBias = DBL_MAX_EXP - 1;
constexpr std::int64_t kExponentMask = std::int64_t{0x7ff} << kFractionBits;

Buffer wide(B x) { return convert(x, SERRATE_FLOAT64); }
Buffer bits_of(B x) { return reinterpret(x, SERRATE_INT64); }
Buffer from_bits(B bits) { return reinterpret(bits, SERRATE_FLOAT64); }
Buffer size_of(B x) { return compute(SERRATE_OP_ABS, x); }
Buffer with_sign(B size, B sign) { return compute(SERRATE_OP_COPYSIGN, size, sign); }
Buffer clamped(B x, int limit) { return lesser(greater(x, -limit), limit); }
Buffer is_finite_nonzero(B x) { return differs(x, 0) & (size_of(x) < HUGE_VAL); }

// x * 2^n for a float64 near 1 and |n| up to 1,200. The first factor is exact, so a subnormal result rounds only once.
Buffer scaled(B x, B n) {
  const auto power = [](B exponent) { return from_bits((exponent + kExponentBias) << kFractionBits); };
  return x * power(n >> 1) * power(n - (n >> 1));
}

// As UINT64, which holds the size of the lowest integer too.
Buffer magnitude(B x) { return convert(Dtype(x.dtype()).is_unsigned() ? x : size_of(x), SERRATE_UINT64); }

// Euclid's algorithm on UINT64 of so many bits, unrolled for the worst case, since a program has no loop. Taking the
// remainder nearest to zero divides the numbers by 1 + sqrt(2) at each step, so five bits need at most four steps.
Buffer euclid(Buffer a, Buffer b, int bits) {
  // Vector units divide only floats. Up to 2^52, a quotient rounds to the right integer and the rest is exact.
  const bool in_floats = bits <= kFractionBits;
  if (in_floats) std::tie(a, b) = std::pair(wide(a), wide(b));
  for (int steps = bits * 4 / 5 + 1; steps > 0; --steps) {
    const Buffer rest = in_floats ? size_of(a - compute(SERRATE_OP_RINT, a / b) * b) : lesser(a % b, b - a % b);
    // After a division by zero, b is NaN.
    a = select(b > 0, b, a);
    b = rest;
  }
  return convert(a, SERRATE_UINT64);
}

// No narrower float is subnormal as a float64.
Buffer is_subnormal(B x) {
  return x.dtype() == SERRATE_FLOAT64 ? size_of(x) < DBL_MIN : bools(x.device(), false, x.length());
}

// As a float64 that is not subnormal, for which it may have been multiplied by 2^kLift.
constexpr int kLift = 64;
Buffer lifted(B x) { return select(is_subnormal(x), wide(x) * 0x1p64, wide(x)); }

// The distance from a float64 `size` to the next larger number of the dtype.
Buffer gap_above(B size, serrate_dtype dtype) {
  const auto [epsilon, tiniest] = dtype == SERRATE_FLOAT64   ? std::pair(0x1p-52, 0x1p-1074)
                                  : dtype == SERRATE_FLOAT32 ? std::pair(0x1p-23, 0x1p-149)
                                                             : std::pair(0x1p-10, 0x1p-24);
  return greater(from_bits(bits_of(size) & kExponentMask) * epsilon, tiniest);
}

// The gap below a power of two is half of that above it.
Buffer gap_below(B size, serrate_dtype dtype) { return gap_above(from_bits(bits_of(size) - 1), dtype); }

double largest_of(serrate_dtype dtype) {
  return dtype == SERRATE_FLOAT64 ? DBL_MAX : dtype == SERRATE_FLOAT32 ? FLT_MAX : 65504;
}

Buffer polynomial(std::span<const double> highest_first, B x) {
  Buffer sum = filled_like(x, highest_first[0]);
  for (const double coefficient : highest_first.subspan(1)) sum = sum * x + coefficient;
  return sum;
}

// Both are Chebyshev interpolants from mpmath.chebyfit at 50 digits, within 0.07 * 2^-53 before rounding.
// erf(x) / x - 1 in powers of x^2, for x^2 from 0 to 1.
constexpr double kErfNearZero[] = {-7.795898827002142e-10, 1.3720064546777686e-08, -1.6208483801871705e-07,
                                   1.6447424703317362e-06, -1.492473690741966e-05, 0.00012055294904839707,
                                   -0.0008548325975389692, 0.0052239776071164225,  -0.02686617064323777,
                                   0.11283791670945006,    -0.37612638903183543,   0.12837916709551256};
// (1 + 2x) exp(x^2) erfc(x) - 1 in powers of (x - 4) / (x + 4), for x from 0.5 to 28.
constexpr double kErfcScaled[] = {
    1.9717656765049794e-09,  -9.652213521087604e-09,  -1.8406671051403966e-08, 1.03256669073015e-07,
    7.540467350144586e-08,   -8.195085083459565e-07,  2.9313186423696087e-07,  5.706494720146254e-06,
    -1.1221668942295945e-05, -2.4398057333996413e-05, 0.00015062155590137163,  -0.00019925696553927866,
    -0.0007577732634973155,  0.00503197001856426,     -0.016197734061059108,   0.03716751553379472,
    -0.06633036581196795,    0.09373283499853434,     -0.1010390660363143,     0.06809705425468844,
    0.015379652102619901,    -0.1396211168405625,     0.2329951186255525};

Buffer erf_minus_x(B x) { return x * polynomial(kErfNearZero, x * x); }

// erfc of a float64 from 0.5 up. Each large term has few enough bits to be exact, and only small corrections
// to it are rounded.
Buffer upper_tail(B size) {
  constexpr double kUnderflows = 28;
  constexpr double kLn2High = 0x1.62e42feep-1;
  constexpr double kLn2Low = 1.9082149292705877e-10;
  const Buffer x = lesser(size, kUnderflows);
  const Buffer head = compute(SERRATE_OP_RINT, x * 0x1p20) * 0x1p-20;
  const Buffer rest = x - head;

  // exp(x^2) erfc(x) = high + low.
  const Buffer excess = polynomial(kErfcScaled, (x - 4) / (x + 4));
  const Buffer divisor = x * 2 + 1;
  const Buffer high = wide(convert((excess + 1) / divisor, SERRATE_FLOAT32));
  const Buffer low = (-(high * (head * 2 + 1)) + 1 + excess - high * rest * 2) / divisor;

  // exp(-x^2) = 2^-halvings (1 + growth).
  const Buffer halvings = compute(SERRATE_OP_RINT, x * x * std::numbers::log2e);
  const Buffer growth =
      compute(SERRATE_OP_EXPM1, (halvings * kLn2High - head * head) + (halvings * kLn2Low - rest * (x + head)));
  return scaled(high + (high * growth + (low + low * growth)), -convert(halvings, SERRATE_INT64));
}

}  // namespace

Buffer erf(B given, B /*same*/) {
  const Buffer x = wide(given);
  const Buffer size = size_of(x);
  return select(size < 1, x + erf_minus_x(x), with_sign(-upper_tail(size) + 1, x));
}

Buffer erfc(B given, B /*same*/) {
  const Buffer x = wide(given);
  const Buffer tail = upper_tail(size_of(x));
  return select(size_of(x) < 0.5, -(x - 0.5 + erf_minus_x(x)) + 0.5, select(x < 0, -tail + 2, tail));
}

Buffer logaddexp2(B a, B b) {
  const Buffer share = compute(SERRATE_OP_EXP2, -size_of(a - b));
  return select(equal(a, b), a + 1, greater(a, b) + compute(SERRATE_OP_LOG1P, share) * std::numbers::log2e);
}

Buffer mantissa(B given, B /*same*/) {
  const Buffer x = wide(given);
  constexpr std::int64_t kHalf = std::int64_t{kExponentBias - 1} << kFractionBits;
  return select(is_finite_nonzero(given), from_bits((bits_of(lifted(given)) & ~kExponentMask) | kHalf), x);
}

Buffer exponent(B given, B /*same*/) {
  const Buffer biased = (bits_of(lifted(given)) & kExponentMask) >> kFractionBits;
  return choose(is_finite_nonzero(given), biased - (kExponentBias - 1) - choose(is_subnormal(given), kLift, 0), 0);
}

Buffer ldexp(B x, B n) {
  // Beyond these, every result is zero or infinite.
  constexpr int kMostShift = 4000;
  constexpr int kMostExponent = 1200;
  return scaled(mantissa(x, x), clamped(exponent(x, x) + clamped(n, kMostShift), kMostExponent));
}

Buffer fraction(B x, B /*same*/) {
  return with_sign(choose(equal(size_of(x), HUGE_VAL), 0, x - compute(SERRATE_OP_TRUNC, x)), x);
}

Buffer nextafter(B from, B towards) {
  const serrate_dtype dtype = from.dtype();
  const double largest = largest_of(dtype);
  const Buffer x = wide(from);
  const Buffer y = wide(towards);
  const Buffer size = size_of(x);
  const Buffer smaller = choose(size > largest, largest, size - gap_below(size, dtype));
  const Buffer shrinks = ((x > 0) & (y < x)) | ((x < 0) & (y > x));
  const Buffer next = with_sign(select(shrinks, smaller, size + gap_above(size, dtype)), select(equal(x, 0), y, x));
  return select((x < y) | (x > y), next, select(equal(x, y), y, x + y));
}

Buffer spacing(B given, B /*same*/) {
  const serrate_dtype dtype = given.dtype();
  const Buffer x = wide(given);
  const Buffer size = size_of(x);
  // NumPy measures away from zero, except that in float16 it always measures upwards.
  const Buffer gap = choose(size < largest_of(dtype), gap_above(size, dtype), HUGE_VAL);
  const Buffer if_negative = dtype == SERRATE_FLOAT16 ? gap_below(size, dtype) : -gap;
  return choose(size < HUGE_VAL, select(x < 0, if_negative, gap), double{NAN});
}

Buffer bitwise_count(B x, B /*same*/) {
  // Sums of 2, 4 and 8 bits side by side. The product adds the eight bytes into the highest.
  constexpr std::int64_t kEachByte = 0x0101010101010101;
  const Buffer bits = convert(magnitude(x), SERRATE_INT64);
  const Buffer twos = bits - ((bits >> 1) & (kEachByte * 0x55));
  const Buffer fours = (twos & (kEachByte * 0x33)) + ((twos >> 2) & (kEachByte * 0x33));
  return (((fours + (fours >> 4)) & (kEachByte * 0x0f)) * kEachByte) >> 56;
}

Buffer gcd(B x, B y) {
  const Buffer a = magnitude(x);
  const Buffer b = magnitude(y);
  const Buffer largest = reduce(SERRATE_REDUCE_MAX, greater(a, b));
  const auto define = [=] {
    return euclid(a, b, static_cast<int>(std::bit_width(*read(largest).as<std::uint64_t>())));
  };
  return defined_later(SERRATE_UINT64, a.length(), {a, b, largest}, define, "gcd");
}

Buffer lcm(B x, B y) { return magnitude(x) / gcd(x, y) * magnitude(y); }

}  // namespace serrate::composite
