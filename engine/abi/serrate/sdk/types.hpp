// The dtypes of the ABI as C++ types, and how items pass between memory and a program's values.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <serrate/sdk/portable.hpp>
#include <type_traits>

/// X(dtype, C++ type) for each value type.
#define SERRATE_VALUE_TYPES(X)        \
  X(SERRATE_BOOL, serrate::sdk::Bool) \
  X(SERRATE_INT64, std::int64_t)      \
  X(SERRATE_UINT64, std::uint64_t)    \
  X(SERRATE_FLOAT32, float)           \
  X(SERRATE_FLOAT64, double)

/// X(dtype, C++ type in memory, C++ value type) for each dtype.
#define SERRATE_DTYPES(X)                           \
  X(SERRATE_BOOL, std::uint8_t, serrate::sdk::Bool) \
  X(SERRATE_INT64, std::int64_t, std::int64_t)      \
  X(SERRATE_UINT64, std::uint64_t, std::uint64_t)   \
  X(SERRATE_FLOAT32, float, float)                  \
  X(SERRATE_FLOAT64, double, double)                \
  X(SERRATE_INT8, std::int8_t, std::int64_t)        \
  X(SERRATE_INT16, std::int16_t, std::int64_t)      \
  X(SERRATE_INT32, std::int32_t, std::int64_t)      \
  X(SERRATE_UINT8, std::uint8_t, std::int64_t)      \
  X(SERRATE_UINT16, std::uint16_t, std::int64_t)    \
  X(SERRATE_UINT32, std::uint32_t, std::int64_t)    \
  X(SERRATE_FLOAT16, std::uint16_t, float)

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

/// Always 0 or 1. A byte rather than `bool`, which compilers vectorise poorly.
using Bool = std::uint8_t;

template <class T>
inline constexpr serrate_dtype kValueType = std::is_same_v<T, Bool>            ? SERRATE_BOOL
                                            : std::is_same_v<T, std::int64_t>  ? SERRATE_INT64
                                            : std::is_same_v<T, std::uint64_t> ? SERRATE_UINT64
                                            : std::is_same_v<T, float>         ? SERRATE_FLOAT32
                                                                               : SERRATE_FLOAT64;

SERRATE_FN int item_size(int dtype) {
  switch (dtype) {
#define SERRATE_CASE(DTYPE, Stored, Value) \
  case DTYPE:                              \
    return sizeof(Stored);
    SERRATE_DTYPES(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      return 0;
  }
}

/// The value type that a dtype widens to.
SERRATE_FN serrate_dtype value_type(int dtype) {
  if (dtype <= SERRATE_FLOAT64) return static_cast<serrate_dtype>(dtype);
  return dtype == SERRATE_FLOAT16 ? SERRATE_FLOAT32 : SERRATE_INT64;
}

/// A value as a zero-extended word, as in a CONSTANT instruction.
template <class T>
SERRATE_FN std::uint64_t to_word(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return bit_cast<std::uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return bit_cast<std::uint64_t>(value);
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

template <class T>
SERRATE_FN T from_word(std::uint64_t word) {
  if constexpr (std::is_same_v<T, float>) {
    return bit_cast<float>(static_cast<std::uint32_t>(word));
  } else if constexpr (std::is_same_v<T, double>) {
    return bit_cast<double>(word);
  } else {
    return static_cast<T>(word);
  }
}

/// Exact, and keeps a NaN's sign and payload.
SERRATE_FN float half_to_float(std::uint16_t half) {
  const std::uint32_t magnitude = half & 0x7fffU;
  const std::uint32_t subnormal = bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 0x70000000U : 0x38000000U);
  return bit_cast<float>((static_cast<std::uint32_t>(half & 0x8000U) << 16) |
                         (magnitude < 0x400U ? subnormal : normal));
}

/// The inverse of half_to_float. It does not round: that is the NARROW operation.
SERRATE_FN std::uint16_t float_to_half(float value) {
  const auto bits = bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  // Adding one half puts the multiples of 2^-24 in the last places.
  const std::uint32_t subnormal = bit_cast<std::uint32_t>(bit_cast<float>(magnitude) + 0.5F);
  const std::uint32_t normal = (magnitude - (magnitude >= 0x7f800000U ? 0x70000000U : 0x38000000U)) >> 13;
  return static_cast<std::uint16_t>(((bits >> 16) & 0x8000U) |
                                    ((magnitude < 0x38800000U ? subnormal : normal) & 0x7fffU));
}

/// What a load does to an item of `Dtype`.
template <int Dtype, class Value, class Stored>
SERRATE_FN Value widen(Stored item) {
  if constexpr (Dtype == SERRATE_BOOL) {
    return item != 0;
  } else if constexpr (Dtype == SERRATE_FLOAT16) {
    return half_to_float(item);
  } else {
    return static_cast<Value>(item);
  }
}

/// What a store does to a value.
template <int Dtype, class Stored, class Value>
SERRATE_FN Stored shorten(Value value) {
  if constexpr (Dtype == SERRATE_FLOAT16) {
    return float_to_half(value);
  } else {
    return static_cast<Stored>(value);
  }
}

/// data[index], widened, as a word.
SERRATE_FN std::uint64_t load_word(const void* data, int dtype, std::int64_t index) {
  switch (dtype) {
#define SERRATE_CASE(DTYPE, Stored, Value) \
  case DTYPE:                              \
    return to_word(widen<DTYPE, Value>(static_cast<const Stored*>(data)[index]));
    SERRATE_DTYPES(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      return 0;
  }
}

SERRATE_FN void store_word(void* data, int dtype, std::int64_t index, std::uint64_t word) {
  switch (dtype) {
#define SERRATE_CASE(DTYPE, Stored, Value)                                                                 \
  case DTYPE:                                                                                              \
    static_cast<std::add_pointer_t<Stored>>(data)[index] = shorten<DTYPE, Stored>(from_word<Value>(word)); \
    break;
    SERRATE_DTYPES(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      break;
  }
}

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
