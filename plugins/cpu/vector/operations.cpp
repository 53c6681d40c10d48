// The steps that compute each item from the same item of their operands. The compiler vectorises their blocks.
#include "blockwise.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {
namespace {

using sdk::Bool;
namespace op = sdk::op;

template <class Op, class T, class... In>
[[gnu::noinline, gnu::cold]] void redo_rare_items(T* out, const In*... in) {
  for (int i = 0; i < kBlock; ++i) {
    if (!Op::is_common(in[i]...)) out[i] = sdk::apply<Op>(in[i]...);
  }
}

template <class Op, class T, class... In>
SERRATE_FN void block_with_rare_path(T* __restrict out, const In*... in) {
  Signed<T> rare = 0;
  SERRATE_INDEPENDENT
#if defined(__AVX512F__) && !defined(__clang__)
  // A function's steps wait for each other, so those of all the block's vectors are interleaved: see CMakeLists.txt.
#pragma GCC unroll 8
#endif
  for (int i = 0; i < kBlock; ++i) {
    out[i] = sdk::canonical(Op::common(in[i]...));
    rare |= Op::is_common(in[i]...) ? 0 : -1;
  }
  if (rare != 0) redo_rare_items<Op>(out, in...);
}

// Vector units divide only floats. These are the integers that they convert to and from doubles, and the bits of those
// whose truncated quotient is then exact.
#if defined(__AVX512DQ__) || defined(__aarch64__)
using Convertible = int64_t;
constexpr int kExactBits = 51;
#else
using Convertible = std::int32_t;
constexpr int kExactBits = 30;
#endif

template <class T>
SERRATE_FN T rough_quotient(T a, T b) {
  return static_cast<T>(static_cast<double>(a) / static_cast<double>(b));
}

// Larger dividends, such as nanoseconds since 1970, take a rough quotient first, and then the exact one of the rest.
template <class Op, bool IsLarge, class T>
SERRATE_FN void divide_as_doubles(T* __restrict out, const T* dividends, const T* divisors) {
  SERRATE_INDEPENDENT
  for (int i = 0; i < kBlock; ++i) {
    const auto a = static_cast<Convertible>(dividends[i]);
    const auto b = static_cast<Convertible>(divisors[i]);
    Convertible quotient = IsLarge ? rough_quotient(a, b) : 0;
    quotient += rough_quotient(a - quotient * b, b);
    const Convertible rest = a - quotient * b;
    const Convertible sign = std::is_same_v<Op, op::Fmod> ? a : b;
    const bool has_wrong_sign = (rest != 0) & ((rest ^ sign) < 0);
    const Convertible step = (b ^ sign) < 0 ? -b : b;
    out[i] = std::is_same_v<Op, op::FloorDivide> ? quotient - has_wrong_sign : rest + (has_wrong_sign ? step : 0);
  }
}

template <class Op, class T>
[[gnu::noinline]] void divide_any_signs(T* __restrict out, const T* a, const T* b) {
  const auto size_of = [](T x) { return sdk::to_word(std::is_signed_v<T> ? x ^ (x >> 63) : x); };
  uint64_t dividends = 0;
  uint64_t divisors = 0;
  for (int i = 0; i < kBlock; ++i) {
    dividends |= size_of(a[i]);
    divisors |= size_of(b[i]) | -static_cast<uint64_t>(b[i] == 0);
  }
  if ((dividends | divisors) >> kExactBits == 0) return divide_as_doubles<Op, false>(out, a, b);
  if (sizeof(Convertible) == 8 && divisors >> kExactBits == 0 && dividends >> 62 == 0) {
    return divide_as_doubles<Op, true>(out, a, b);
  }
  for (int i = 0; i < kBlock; ++i) out[i] = Op::any(a[i], b[i]);
}

// Positions are usually small and positive, and need no correction.
template <class Op, class T>
SERRATE_FN void division_block(T* __restrict out, const T* a, const T* b) {
  uint64_t bits = 0;
  for (int i = 0; i < kBlock; ++i) bits |= sdk::to_word(a[i]) | sdk::to_word(b[i]) | (sdk::to_word(b[i]) - 1);
  if (bits >> 31 != 0) return divide_any_signs<Op>(out, a, b);
  SERRATE_INDEPENDENT
  for (int i = 0; i < kBlock; ++i) {
    const auto dividend = static_cast<std::int32_t>(a[i]);
    const auto divisor = static_cast<std::int32_t>(b[i]);
    const std::int32_t quotient = rough_quotient(dividend, divisor);
    out[i] = std::is_same_v<Op, op::FloorDivide> ? quotient : dividend - quotient * divisor;
  }
}

template <class Op, bool Settled, class... In>
SERRATE_FN auto compute(In... in) {
  return Settled ? sdk::apply<Op>(in...) : Op::any(in...);
}

template <class Op, class T, class... Second>
StepFunction choose_for_type([[maybe_unused]] bool bits_show) {
  if constexpr (!sdk::kTakes<Op, T>) {
    return nullptr;
  } else if constexpr (Op::kHasRarePath && sdk::kIsFloat<T>) {
    return blockwise<block_with_rare_path<Op, T, T, Second...>, T, T, Second...>;
  } else if constexpr (Op::kHasRarePath && !std::is_same_v<Op, op::Power>) {
    return blockwise<division_block<Op, T>, T, T, T>;
  } else {
    using Out = decltype(Op::any(T{}, Second{}...));
    if constexpr (Op::kArithmetic && sdk::kIsFloat<T>) {
      if (bits_show) return kItemwise<compute<Op, true, T, Second...>, Out, T, Second...>;
    }
    return kItemwise<compute<Op, false, T, Second...>, Out, T, Second...>;
  }
}

// Returns choose(T{}) for the C++ type of a value type.
template <class Choose>
StepFunction by_type(int type, const Choose& choose) {
  switch (type) {
#define SERRATE_CASE(DTYPE, T) \
  case DTYPE:                  \
    return choose(static_cast<T>(0));
    SERRATE_VALUE_TYPES(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      return nullptr;
  }
}

template <class Word>
SERRATE_FN Word select_item(Word a, Word b, Bool condition) {
  return condition != 0 ? a : b;
}

template <class To, class From>
SERRATE_FN To move_bits(From a) {
  return sdk::from_word<To>(sdk::to_word(a));
}

template <class Stored>
SERRATE_FN int64_t wrap(int64_t a) {
  return static_cast<Stored>(a);
}

template <class T>
SERRATE_FN float round_to_half(T a) {
  return sdk::narrow_to_half(a);
}

StepFunction choose_narrow(int dtype, int from) {
  if (from == SERRATE_FLOAT32) return kItemwise<round_to_half<float>, float, float>;
  if (from == SERRATE_FLOAT64) return kItemwise<round_to_half<double>, float, double>;
  constexpr StepFunction kWraps[] = {
      kItemwise<wrap<std::int8_t>, int64_t, int64_t>,   kItemwise<wrap<std::int16_t>, int64_t, int64_t>,
      kItemwise<wrap<std::int32_t>, int64_t, int64_t>,  kItemwise<wrap<std::uint8_t>, int64_t, int64_t>,
      kItemwise<wrap<std::uint16_t>, int64_t, int64_t>, kItemwise<wrap<std::uint32_t>, int64_t, int64_t>};
  return kWraps[dtype - SERRATE_INT8];
}

StepFunction choose_bits(int to, int from) {
  if (to == SERRATE_FLOAT32) return kItemwise<move_bits<float, int64_t>, float, int64_t>;
  if (from == SERRATE_FLOAT32) return kItemwise<move_bits<int64_t, float>, int64_t, float>;
  if (to == SERRATE_FLOAT64) return kItemwise<move_bits<double, int64_t>, double, int64_t>;
  return kItemwise<move_bits<int64_t, double>, int64_t, double>;
}

}  // namespace

StepFunction choose_operation(const serrate_instruction& instruction, bool bits_show) {
  const int from = instruction.operand_type;
  switch (instruction.op) {
    case SERRATE_OP_SELECT:
      return by_type(from, []<class T>(T) { return kItemwise<select_item<T>, T, T, T, Bool>; });
    case SERRATE_OP_CAST:
      return by_type(from, [&]<class From>(From) {
        return by_type(instruction.type, []<class To>(To) { return kItemwise<sdk::cast<To, From>, To, From>; });
      });
    case SERRATE_OP_NARROW:
      return choose_narrow(static_cast<int>(instruction.immediate), from);
    case SERRATE_OP_BITS:
      return choose_bits(instruction.type, from);
#define SERRATE_CASE(OPCODE, Name) \
  case OPCODE:                     \
    return by_type(from, [=]<class T>(T) { return choose_for_type<op::Name, T>(bits_show); });
      SERRATE_UNARY_OPS(SERRATE_CASE)
#undef SERRATE_CASE
#define SERRATE_CASE(OPCODE, Name) \
  case OPCODE:                     \
    return by_type(from, [=]<class T>(T) { return choose_for_type<op::Name, T, T>(bits_show); });
      SERRATE_BINARY_OPS(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      return nullptr;
  }
}

StepFunction choose_widen(int dtype) {
#define SERRATE_ENTRY(DTYPE, Stored, Value) kItemwise<sdk::widen<DTYPE, Value, Stored>, Value, Stored>,
  static constexpr StepFunction kSteps[] = {SERRATE_DTYPES(SERRATE_ENTRY)};
#undef SERRATE_ENTRY
  return kSteps[dtype];
}

StepFunction choose_shorten(int dtype) {
#define SERRATE_ENTRY(DTYPE, Stored, Value) kItemwise<sdk::shorten<DTYPE, Stored, Value>, Stored, Value>,
  static constexpr StepFunction kSteps[] = {SERRATE_DTYPES(SERRATE_ENTRY)};
#undef SERRATE_ENTRY
  return kSteps[dtype];
}

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
