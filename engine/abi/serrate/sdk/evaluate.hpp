// Runs one instruction for one item, on words. Enough for a simple backend; a fast one dispatches once per tile.
#pragma once

#include <serrate/sdk/scalar.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

struct Item {
  std::int64_t index;
  std::int64_t list;
  std::int64_t rank;
};

namespace detail {

template <class Op, class T, class... Words>
SERRATE_FN std::uint64_t apply_as([[maybe_unused]] Words... words) {
  if constexpr (kTakes<Op, T>) {
    return to_word(apply<Op>(from_word<T>(words)...));
  } else {
    return 0;
  }
}

template <class Op, class... Words>
SERRATE_FN std::uint64_t apply_to_words(int type, Words... words) {
  switch (type) {
#define SERRATE_CASE(DTYPE, T) \
  case DTYPE:                  \
    return apply_as<Op, T>(words...);
    SERRATE_VALUE_TYPES(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      return 0;
  }
}

template <class From>
SERRATE_FN std::uint64_t cast_to_word(int type, From a) {
  switch (type) {
#define SERRATE_CASE(DTYPE, T) \
  case DTYPE:                  \
    return to_word(cast<T>(a));
    SERRATE_VALUE_TYPES(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      return 0;
  }
}

SERRATE_FN std::uint64_t cast_word(int to, int from, std::uint64_t a) {
  switch (from) {
#define SERRATE_CASE(DTYPE, T) \
  case DTYPE:                  \
    return cast_to_word(to, from_word<T>(a));
    SERRATE_VALUE_TYPES(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      return 0;
  }
}

SERRATE_FN std::uint64_t narrow_word(int dtype, int from, std::uint64_t a) {
  if (from == SERRATE_INT64) return to_word(narrow_integer(from_word<std::int64_t>(a), dtype));
  return to_word(narrow_to_half(from == SERRATE_FLOAT32 ? from_word<float>(a) : from_word<double>(a)));
}

}  // namespace detail

/// The value that `step` defines, given the words of its operands. This also runs on devices, where it cannot fail, so
/// refuse unknown opcodes first, with check_opcodes() in boundary.hpp.
SERRATE_FN std::uint64_t evaluate(const serrate_instruction& step, const serrate_input* inputs, const Item& item,
                                  std::uint64_t a, std::uint64_t b, std::uint64_t c) {
  switch (step.op) {
    case SERRATE_OP_CONSTANT:
      return step.immediate;
    case SERRATE_OP_INDEX:
      return to_word(item.index);
    case SERRATE_OP_LIST:
      return to_word(item.list);
    case SERRATE_OP_RANK:
      return to_word(item.rank);
    case SERRATE_OP_LOAD:
    case SERRATE_OP_GATHER: {
      const serrate_input& input = inputs[step.immediate];
      const std::uint64_t at = step.op == SERRATE_OP_LOAD ? to_word(item.index) : a;
      return at < to_word(input.length) ? load_word(input.data, input.dtype, from_word<std::int64_t>(at)) : 0;
    }
    case SERRATE_OP_SELECT:
      return c != 0 ? a : b;
    case SERRATE_OP_CAST:
      return detail::cast_word(step.type, step.operand_type, a);
    case SERRATE_OP_NARROW:
      return detail::narrow_word(static_cast<int>(step.immediate), step.operand_type, a);
    case SERRATE_OP_BITS:
      return step.type == SERRATE_FLOAT32 ? a & 0xffffffffU : a;
#define SERRATE_CASE(OPCODE, Name) \
  case OPCODE:                     \
    return detail::apply_to_words<op::Name>(step.operand_type, a);
      SERRATE_UNARY_OPS(SERRATE_CASE)
#undef SERRATE_CASE
#define SERRATE_CASE(OPCODE, Name) \
  case OPCODE:                     \
    return detail::apply_to_words<op::Name>(step.operand_type, a, b);
      SERRATE_BINARY_OPS(SERRATE_CASE)
#undef SERRATE_CASE
    default:
      return 0;
  }
}

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
