// The floating-point primitives that give the same bits on a host and on a CUDA or HIP device.
//
// Each is exact or correctly rounded under IEEE 754, provided that the including file is compiled without contraction
// or fast-math. The sign and payload of a NaN result are the hardware's: `canonical` removes that difference.
#pragma once

#include <cstdint>
#include <type_traits>

#if defined(__CUDACC__) || defined(__HIPCC__)
#define SERRATE_HOST_DEVICE __host__ __device__
#else
#define SERRATE_HOST_DEVICE
#endif

/// A function for host and device that is always inlined, so that loops which call it can vectorise.
#define SERRATE_FN SERRATE_HOST_DEVICE inline __attribute__((always_inline))

/// A function for host and device that is never inlined: for paths that are large and rarely taken.
#define SERRATE_COLD_FN SERRATE_HOST_DEVICE inline __attribute__((noinline))

/// The inline namespace of the SDK. Code that is compiled once per instruction set gives each a different name, or the
/// linker would keep one copy of every inline function and run it on processors that lack its instructions.
#ifndef SERRATE_SDK_TARGET
#define SERRATE_SDK_TARGET generic
#endif

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

template <class To, class From>
SERRATE_FN To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  return __builtin_bit_cast(To, from);
}

/// `a * b + c`, rounded once.
SERRATE_FN float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
SERRATE_FN double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }

SERRATE_FN float sqrt(float x) { return __builtin_sqrtf(x); }
SERRATE_FN double sqrt(double x) { return __builtin_sqrt(x); }

SERRATE_FN float abs(float x) { return __builtin_fabsf(x); }
SERRATE_FN double abs(double x) { return __builtin_fabs(x); }

SERRATE_FN float copysign(float magnitude, float sign) { return __builtin_copysignf(magnitude, sign); }
SERRATE_FN double copysign(double magnitude, double sign) { return __builtin_copysign(magnitude, sign); }

SERRATE_FN float floor(float x) { return __builtin_floorf(x); }
SERRATE_FN double floor(double x) { return __builtin_floor(x); }

SERRATE_FN float ceil(float x) { return __builtin_ceilf(x); }
SERRATE_FN double ceil(double x) { return __builtin_ceil(x); }

SERRATE_FN float trunc(float x) { return __builtin_truncf(x); }
SERRATE_FN double trunc(double x) { return __builtin_trunc(x); }

/// The nearest integer; ties go to the even one.
SERRATE_FN float rint(float x) { return __builtin_rintf(x); }
SERRATE_FN double rint(double x) { return __builtin_rint(x); }

SERRATE_FN bool is_nan(float x) { return x != x; }
SERRATE_FN bool is_nan(double x) { return x != x; }

/// The one NaN that arithmetic gives: positive, quiet and without a payload.
template <class T>
SERRATE_FN T canonical_nan() {
  if constexpr (std::is_same_v<T, float>) {
    return sdk::bit_cast<T>(std::uint32_t{0x7fc00000});
  } else {
    return sdk::bit_cast<T>(std::uint64_t{0x7ff8000000000000});
  }
}

template <class T>
SERRATE_FN T infinity() {
  if constexpr (std::is_same_v<T, float>) {
    return sdk::bit_cast<T>(std::uint32_t{0x7f800000});
  } else {
    return sdk::bit_cast<T>(std::uint64_t{0x7ff0000000000000});
  }
}

/// `x`, or the canonical NaN in place of any other.
SERRATE_FN float canonical(float x) { return is_nan(x) ? canonical_nan<float>() : x; }
SERRATE_FN double canonical(double x) { return is_nan(x) ? canonical_nan<double>() : x; }

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
