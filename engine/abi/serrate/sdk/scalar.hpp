// What each operation of a program computes.
//
// An operation is a struct with
//   kTypes        the value types that it takes; binary operations take two of one type
//   kArithmetic   whether a NaN that it gives must be made canonical
//   any(a[, b])   its result, with whatever NaN the hardware gave
// and, if kHasRarePath, a branch-free common(a[, b]) that equals any() wherever is_common(a[, b]).
//
// The first two come from its row in opcodes.hpp.
//
// apply<Op>() is the defined result. A backend may call any() instead where plan.hpp says that no one sees a NaN's
// bits.
#pragma once

#include <serrate/sdk/math.hpp>
#include <serrate/sdk/opcodes.hpp>
#include <serrate/sdk/types.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

template <class T>
inline constexpr bool kIsFloat = std::is_floating_point_v<T>;

/// Unsigned for an integer, so that its arithmetic wraps.
template <class T>
using Wrapping = std::conditional_t<kIsFloat<T>, T, std::uint64_t>;

namespace op {

template <unsigned Types, bool Arithmetic = true, bool HasRarePath = false>
struct Traits {
  static constexpr unsigned kTypes = Types;
  static constexpr bool kArithmetic = Arithmetic;
  static constexpr bool kHasRarePath = HasRarePath;
};

namespace detail_rows {
#define SERRATE_DEFINE(OPCODE, Name) \
  using Name = Traits<op_info(OPCODE).types, op_info(OPCODE).kind == OpInfo::Kind::arithmetic>;
SERRATE_UNARY_OPS(SERRATE_DEFINE)
SERRATE_BINARY_OPS(SERRATE_DEFINE)
#undef SERRATE_DEFINE
}  // namespace detail_rows

template <class Function>
struct Elementary : Traits<kFloats, true, true>, Function {};

#define SERRATE_DEFINE(OPCODE, Name) using Name = Elementary<math::Name>;
SERRATE_ELEMENTARY_OPS(SERRATE_DEFINE)
#undef SERRATE_DEFINE
using Atan2 = Elementary<math::Atan2>;
using Hypot = Elementary<math::Hypot>;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SERRATE_UNARY(Name, expression)  \
  struct Name : detail_rows::Name {      \
    template <class T>                   \
    static SERRATE_FN T any(T a) {       \
      return static_cast<T>(expression); \
    }                                    \
  }
#define SERRATE_BINARY(Name, Result, expression) \
  struct Name : detail_rows::Name {              \
    template <class T>                           \
    static SERRATE_FN Result any(T a, T b) {     \
      return static_cast<Result>(expression);    \
    }                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

SERRATE_UNARY(Negate, -static_cast<Wrapping<T>>(a));
SERRATE_UNARY(Not, a ^ (sizeof(T) == 1 ? T{1} : static_cast<T>(-1)));
SERRATE_UNARY(Sqrt, sdk::sqrt(a));
SERRATE_UNARY(Floor, sdk::floor(a));
SERRATE_UNARY(Ceil, sdk::ceil(a));
SERRATE_UNARY(Trunc, sdk::trunc(a));
SERRATE_UNARY(Rint, sdk::rint(a));

SERRATE_BINARY(Add, T, static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
SERRATE_BINARY(Subtract, T, static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
SERRATE_BINARY(Multiply, T, static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
SERRATE_BINARY(Divide, T, a / b);
SERRATE_BINARY(Copysign, T, sdk::copysign(a, b));
SERRATE_BINARY(And, T, (a & b));
SERRATE_BINARY(Or, T, a | b);
SERRATE_BINARY(Xor, T, a ^ b);
SERRATE_BINARY(Equal, Bool, a == b);
SERRATE_BINARY(NotEqual, Bool, a != b);
SERRATE_BINARY(Less, Bool, a < b);
SERRATE_BINARY(LessEqual, Bool, a <= b);
// A NaN wins, as in NumPy, and of equals the first.
// NOLINTBEGIN(misc-redundant-expression)
SERRATE_BINARY(Minimum, T, ((a <= b) | (a != a)) ? a : b);
SERRATE_BINARY(Maximum, T, ((a >= b) | (a != a)) ? a : b);
// NOLINTEND(misc-redundant-expression)
// A negative count is a huge one.
SERRATE_BINARY(ShiftLeft, T, to_word(b) < 64 ? to_word(a) << (to_word(b) & 63) : 0);
SERRATE_BINARY(ShiftRight, T, to_word(b) < 64 ? a >> (to_word(b) & 63) : (a >> 63) >> 1);

#undef SERRATE_UNARY
#undef SERRATE_BINARY

struct Abs : detail_rows::Abs {
  template <class T>
  static SERRATE_FN T any(T a) {
    if constexpr (kIsFloat<T>) {
      return sdk::abs(a);
    } else {
      return a < 0 ? Negate::any(a) : a;
    }
  }
};

/// Joins a float function that has a rare path to the integer rule of the same operation.
template <class Floats, class Integers>
struct Mixed : Traits<kNumbers, true, true> {
  template <class T>
  static SERRATE_FN bool is_common([[maybe_unused]] T a, [[maybe_unused]] T b) {
    if constexpr (kIsFloat<T>) {
      return Floats::is_common(a, b);
    } else {
      return true;
    }
  }
  template <class T>
  static SERRATE_FN T common(T a, T b) {
    if constexpr (kIsFloat<T>) {
      return Floats::common(a, b);
    } else {
      return Integers::any(a, b);
    }
  }
  template <class T>
  static SERRATE_FN T any(T a, T b) {
    if constexpr (kIsFloat<T>) {
      return Floats::any(a, b);
    } else {
      return Integers::any(a, b);
    }
  }
};

/// A float function of a, b and their truncated remainder.
template <class Rule>
struct AfterFmod {
  template <class T>
  static SERRATE_FN bool is_common(T a, T b) {
    return math::Fmod::is_common(a, b);
  }
  template <class T>
  static SERRATE_FN T common(T a, T b) {
    return Rule::finish(a, b, math::Fmod::common(a, b));
  }
  template <class T>
  static SERRATE_FN T any(T a, T b) {
    return Rule::finish(a, b, math::Fmod::any(a, b));
  }
};

template <class T>
SERRATE_FN bool signs_differ([[maybe_unused]] T rest, [[maybe_unused]] T divisor) {
  if constexpr (std::is_unsigned_v<T>) {
    return false;
  } else {
    return (rest != 0) & ((rest < 0) != (divisor < 0));
  }
}

/// C's remainder. Dividing by zero gives 0, and dividing by -1 is kept from the hardware, which can trap on it.
struct TruncatedRest {
  template <class T>
  static SERRATE_FN T any(T a, T b) {
    return b == 0 || (std::is_signed_v<T> && b == static_cast<T>(-1)) ? 0 : a % b;
  }
};

/// Python's remainder, which has the divisor's sign.
struct FlooredRest {
  template <class T>
  static SERRATE_FN T any(T a, T b) {
    const T rest = TruncatedRest::any(a, b);
    return signs_differ(rest, b) ? rest + b : rest;
  }
  template <class T>
  static SERRATE_FN T finish(T /*a*/, T b, T rest) {
    return rest == 0 ? sdk::copysign(T{0}, b) : signs_differ(rest, b) ? rest + b : rest;
  }
};

/// Python's quotient, consistent with FlooredRest.
struct FlooredQuotient {
  template <class T>
  static SERRATE_FN T any(T a, T b) {
    if (b == 0) return 0;
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return Negate::any(a);
    return a / b - (signs_differ(a % b, b) ? 1 : 0);
  }
  template <class T>
  static SERRATE_FN T finish(T a, T b, T rest) {
    const T ratio = a / b;
    const T nearly_whole = (a - rest) / b - (signs_differ(rest, b) ? T{1} : T{0});
    const T below = sdk::floor(nearly_whole);
    const T whole = nearly_whole - below > T{0.5} ? below + 1 : below;
    return b == 0 ? ratio : nearly_whole == 0 ? sdk::copysign(T{0}, ratio) : whole;
  }
};

/// Wraps, and reads the exponent as unsigned.
struct IntegerPower {
  template <class T>
  static SERRATE_FN T any(T a, T b) {
    std::uint64_t result = 1;
    std::uint64_t square = to_word(a);
    for (std::uint64_t rest = to_word(b); rest != 0; rest >>= 1, square *= square) {
      if ((rest & 1) != 0) result *= square;
    }
    return static_cast<T>(result);
  }
};

using Fmod = Mixed<math::Fmod, TruncatedRest>;
using Remainder = Mixed<AfterFmod<FlooredRest>, FlooredRest>;
using FloorDivide = Mixed<AfterFmod<FlooredQuotient>, FlooredQuotient>;
using Power = Mixed<math::Pow, IntegerPower>;

// Elementary and Mixed serve many operations, so they state their types themselves.
#define SERRATE_CHECK(OPCODE, Name) \
  static_assert(Name::kTypes == detail_rows::Name::kTypes && Name::kArithmetic == detail_rows::Name::kArithmetic);
SERRATE_UNARY_OPS(SERRATE_CHECK)
SERRATE_BINARY_OPS(SERRATE_CHECK)
#undef SERRATE_CHECK

}  // namespace op

template <class Op, class T>
inline constexpr bool kTakes = (Op::kTypes >> kValueType<T> & 1U) != 0;

/// A float with any NaN made canonical; an integer unchanged.
template <class T>
SERRATE_FN T settle(T value) {
  if constexpr (kIsFloat<T>) {
    return canonical(value);
  } else {
    return value;
  }
}

template <class Op, class... T>
SERRATE_FN auto apply(T... operands) {
  const auto result = Op::any(operands...);
  return Op::kArithmetic ? settle(result) : result;
}

/// CAST between different value types. Floats saturate into integers, where NaN gives 0.
template <class To, class From>
SERRATE_FN To cast(From a) {
  if constexpr (std::is_same_v<To, Bool>) {
    return a != 0;
  } else if constexpr (kIsFloat<From> && std::is_same_v<To, std::int64_t>) {
    return a >= From{0x1p63} ? INT64_MAX : a > From{-0x1p63} ? static_cast<To>(a) : is_nan(a) ? 0 : INT64_MIN;
  } else if constexpr (kIsFloat<From> && std::is_same_v<To, std::uint64_t>) {
    return a >= From{0x1p64} ? UINT64_MAX : a > 0 ? static_cast<To>(a) : 0;
  } else if constexpr (kIsFloat<From>) {
    return canonical(static_cast<To>(a));
  } else {
    return static_cast<To>(a);
  }
}

/// NARROW of an INT64 to one of INT8 to UINT32.
SERRATE_FN std::int64_t narrow_integer(std::int64_t a, int dtype) {
  const int spare = 64 - 8 * item_size(dtype);
  const std::uint64_t top = to_word(a) << spare;
  return dtype >= SERRATE_UINT8 ? static_cast<std::int64_t>(top >> spare) : static_cast<std::int64_t>(top) >> spare;
}

/// NARROW of either float to FLOAT16, in one rounding. The result is a FLOAT32.
SERRATE_FN float narrow_to_half(double a) {
  const double magnitude = sdk::abs(a);
  // Adding 2^42 times the binade pushes out all but 10 bits after the point.
  const double binade = bit_cast<double>(bit_cast<std::uint64_t>(magnitude) & 0x7ff0000000000000U);
  const double shifter = (binade < 0x1p-14 ? 0x1p-14 : binade) * 0x1p42;
  const double rounded = magnitude >= 65520.0 ? infinity<double>() : (magnitude + shifter) - shifter;
  return canonical(static_cast<float>(sdk::copysign(rounded, a)));
}

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
