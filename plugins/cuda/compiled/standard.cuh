// What the device headers use of the standard library, which NVRTC lacks. It stands for each standard header.
#ifndef SERRATE_CUDA_STANDARD
#define SERRATE_CUDA_STANDARD

// NOLINTBEGIN
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;

#define INT64_C(value) value##L
#define INT64_MAX 0x7fffffffffffffffL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT32_MAX 0xffffffffU
#define UINT64_MAX 0xffffffffffffffffUL

#define __builtin_fmaf fmaf
#define __builtin_fma ::fma
#define __builtin_sqrtf sqrtf
#define __builtin_sqrt ::sqrt
#define __builtin_fabsf fabsf
#define __builtin_fabs ::fabs
#define __builtin_copysignf copysignf
#define __builtin_copysign ::copysign
#define __builtin_floorf floorf
#define __builtin_floor ::floor
#define __builtin_ceilf ceilf
#define __builtin_ceil ::ceil
#define __builtin_truncf truncf
#define __builtin_trunc ::trunc
#define __builtin_rintf rintf
#define __builtin_rint ::rint

namespace std {

using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::size_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t;
using uintptr_t = uint64_t;

template <class T>
struct type_identity {
  using type = T;
};

template <bool Condition, class Chosen, class Otherwise>
struct conditional : type_identity<Chosen> {};
template <class Chosen, class Otherwise>
struct conditional<false, Chosen, Otherwise> : type_identity<Otherwise> {};
template <bool Condition, class Chosen, class Otherwise>
using conditional_t = typename conditional<Condition, Chosen, Otherwise>::type;

template <class T>
using add_pointer_t = T*;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class T>
inline constexpr bool is_same_v<T, T> = true;

template <class T>
inline constexpr bool is_floating_point_v = is_same_v<T, float> || is_same_v<T, double>;
template <class T>
inline constexpr bool is_signed_v = T(-1) < T(1);
template <class T>
inline constexpr bool is_unsigned_v = !is_signed_v<T>;

}  // namespace std
// NOLINTEND

#endif
