// The table of opcodes. Every list, range and switch over opcodes derives from it.
//
//   op_info(SERRATE_OP_LESS).arity              2
//   op_info(SERRATE_OP_LESS).is_comparison()    true
//   op_info(200).is_known()                     false
//
// An opcode has its number in plugin.h, a row here and, from NEGATE on, its definition in scalar.hpp.
#pragma once

#include <serrate/plugin.h>

#include <serrate/sdk/portable.hpp>

// The columns are those of OpInfo. The SERRATE_DETAIL_ macros are private: use op_info() or the lists after the table.
// clang-format off
//       opcode                   name     arity  types               kind        cost        reads_nan_bits
#define SERRATE_DETAIL_BASIC_ROWS(ROW, X)                                                            \
  ROW(X, SERRATE_OP_CONSTANT,     Constant,    0, kBools | kNumbers,  constant,   none,       false) \
  ROW(X, SERRATE_OP_INDEX,        Index,       0, kSigned,            position,   none,       false) \
  ROW(X, SERRATE_OP_LIST,         List,        0, kSigned,            position,   none,       false) \
  ROW(X, SERRATE_OP_RANK,         Rank,        0, kSigned,            position,   none,       false) \
  ROW(X, SERRATE_OP_LOAD,         Load,        0, kBools | kNumbers,  memory,     addition,   false) \
  ROW(X, SERRATE_OP_GATHER,       Gather,      1, kSigned,            memory,     gather,     false) \
  ROW(X, SERRATE_OP_SELECT,       Select,      3, kBools | kNumbers,  exact,      addition,   true)  \
  ROW(X, SERRATE_OP_CAST,         Cast,        1, kBools | kNumbers,  conversion, addition,   false) \
  ROW(X, SERRATE_OP_NARROW,       Narrow,      1, kSigned | kFloats,  conversion, addition,   false) \
  ROW(X, SERRATE_OP_BITS,         Bits,        1, kSigned | kFloats,  conversion, addition,   true)

#define SERRATE_DETAIL_UNARY_ROWS(ROW, X)                                                            \
  ROW(X, SERRATE_OP_NEGATE,       Negate,      1, kNumbers,           arithmetic, addition,   false) \
  ROW(X, SERRATE_OP_ABS,          Abs,         1, kSigned | kFloats,  arithmetic, addition,   false) \
  ROW(X, SERRATE_OP_NOT,          Not,         1, kBools | kIntegers, arithmetic, addition,   false) \
  ROW(X, SERRATE_OP_SQRT,         Sqrt,        1, kFloats,            arithmetic, division,   false) \
  ROW(X, SERRATE_OP_FLOOR,        Floor,       1, kFloats,            arithmetic, addition,   false) \
  ROW(X, SERRATE_OP_CEIL,         Ceil,        1, kFloats,            arithmetic, addition,   false) \
  ROW(X, SERRATE_OP_TRUNC,        Trunc,       1, kFloats,            arithmetic, addition,   false) \
  ROW(X, SERRATE_OP_RINT,         Rint,        1, kFloats,            arithmetic, addition,   false)

#define SERRATE_DETAIL_ELEMENTARY_ROWS(ROW, X)                                                       \
  ROW(X, SERRATE_OP_EXP,          Exp,         1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_EXP2,         Exp2,        1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_EXPM1,        Expm1,       1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_LOG,          Log,         1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_LOG2,         Log2,        1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_LOG10,        Log10,       1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_LOG1P,        Log1p,       1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_SIN,          Sin,         1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_COS,          Cos,         1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_TAN,          Tan,         1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_ASIN,         Asin,        1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_ACOS,         Acos,        1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_ATAN,         Atan,        1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_SINH,         Sinh,        1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_COSH,         Cosh,        1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_TANH,         Tanh,        1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_ASINH,        Asinh,       1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_ACOSH,        Acosh,       1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_ATANH,        Atanh,       1, kFloats,            arithmetic, elementary, false) \
  ROW(X, SERRATE_OP_CBRT,         Cbrt,        1, kFloats,            arithmetic, elementary, false)

#define SERRATE_DETAIL_BINARY_ROWS(ROW, X)                                                           \
  ROW(X, SERRATE_OP_ADD,          Add,         2, kNumbers,           arithmetic, addition,   false) \
  ROW(X, SERRATE_OP_SUBTRACT,     Subtract,    2, kNumbers,           arithmetic, addition,   false) \
  ROW(X, SERRATE_OP_MULTIPLY,     Multiply,    2, kNumbers,           arithmetic, addition,   false) \
  ROW(X, SERRATE_OP_DIVIDE,       Divide,      2, kFloats,            arithmetic, division,   false) \
  ROW(X, SERRATE_OP_FLOOR_DIVIDE, FloorDivide, 2, kNumbers,           arithmetic, remainder,  false) \
  ROW(X, SERRATE_OP_REMAINDER,    Remainder,   2, kNumbers,           arithmetic, remainder,  false) \
  ROW(X, SERRATE_OP_FMOD,         Fmod,        2, kNumbers,           arithmetic, remainder,  false) \
  ROW(X, SERRATE_OP_POWER,        Power,       2, kNumbers,           arithmetic, power,      false) \
  ROW(X, SERRATE_OP_MINIMUM,      Minimum,     2, kNumbers,           exact,      addition,   true)  \
  ROW(X, SERRATE_OP_MAXIMUM,      Maximum,     2, kNumbers,           exact,      addition,   true)  \
  ROW(X, SERRATE_OP_COPYSIGN,     Copysign,    2, kFloats,            arithmetic, addition,   true)  \
  ROW(X, SERRATE_OP_ATAN2,        Atan2,       2, kFloats,            arithmetic, power,      false) \
  ROW(X, SERRATE_OP_HYPOT,        Hypot,       2, kFloats,            arithmetic, remainder,  false) \
  ROW(X, SERRATE_OP_AND,          And,         2, kBools | kIntegers, exact,      addition,   false) \
  ROW(X, SERRATE_OP_OR,           Or,          2, kBools | kIntegers, exact,      addition,   false) \
  ROW(X, SERRATE_OP_XOR,          Xor,         2, kBools | kIntegers, exact,      addition,   false) \
  ROW(X, SERRATE_OP_SHIFT_LEFT,   ShiftLeft,   2, kIntegers,          exact,      addition,   false) \
  ROW(X, SERRATE_OP_SHIFT_RIGHT,  ShiftRight,  2, kIntegers,          exact,      addition,   false) \
  ROW(X, SERRATE_OP_EQUAL,        Equal,       2, kBools | kNumbers,  comparison, addition,   false) \
  ROW(X, SERRATE_OP_NOT_EQUAL,    NotEqual,    2, kBools | kNumbers,  comparison, addition,   false) \
  ROW(X, SERRATE_OP_LESS,         Less,        2, kBools | kNumbers,  comparison, addition,   false) \
  ROW(X, SERRATE_OP_LESS_EQUAL,   LessEqual,   2, kBools | kNumbers,  comparison, addition,   false)
// clang-format on

#define SERRATE_DETAIL_PAIR(X, OPCODE, Name, ...) X(OPCODE, Name)

/// X(opcode, struct in serrate::sdk::op) for each operation on one value.
#define SERRATE_UNARY_OPS(X) SERRATE_DETAIL_UNARY_ROWS(SERRATE_DETAIL_PAIR, X) SERRATE_ELEMENTARY_OPS(X)
/// Those of them that serrate/sdk/math.hpp computes.
#define SERRATE_ELEMENTARY_OPS(X) SERRATE_DETAIL_ELEMENTARY_ROWS(SERRATE_DETAIL_PAIR, X)
/// The same for two values. Comparisons give BOOL; every other operation gives its operands' type.
#define SERRATE_BINARY_OPS(X) SERRATE_DETAIL_BINARY_ROWS(SERRATE_DETAIL_PAIR, X)

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

// Sets of value types, with a bit for each.
inline constexpr unsigned kBools = 1U << SERRATE_BOOL;
inline constexpr unsigned kSigned = 1U << SERRATE_INT64;
inline constexpr unsigned kIntegers = kSigned | 1U << SERRATE_UINT64;
inline constexpr unsigned kFloats = 1U << SERRATE_FLOAT32 | 1U << SERRATE_FLOAT64;
inline constexpr unsigned kNumbers = kIntegers | kFloats;

/// A row of the table.
struct OpInfo {
  enum class Kind : unsigned char {
    unknown,
    constant,
    position,    ///< The item's index, list or rank.
    memory,      ///< An item of an input.
    conversion,  ///< Its operand in another type.
    arithmetic,  ///< A value of its operands' type, where any NaN must be made canonical.
    exact,       ///< The same, but it makes no NaN of its own.
    comparison,  ///< A BOOL.
  };

  /// Classes of operations that take about equally long, cheapest first. Each is named for a typical member.
  enum class Cost : unsigned char { none, addition, gather, division, remainder, elementary, power };

  const char* name = "unknown";
  int arity = 0;       ///< How many of a, b and c it reads.
  unsigned types = 0;  ///< The value types that `operand_type` may be.
  Kind kind = Kind::unknown;
  Cost cost = Cost::none;
  bool reads_nan_bits = false;  ///< Whether the sign or payload of a NaN operand can reach the result.

  SERRATE_HOST_DEVICE constexpr bool is_known() const { return kind != Kind::unknown; }
  SERRATE_HOST_DEVICE constexpr bool is_comparison() const { return kind == Kind::comparison; }
};

/// Takes any number. For one that is no opcode, the row is not is_known().
SERRATE_HOST_DEVICE constexpr OpInfo op_info(int op) {
  switch (op) {
#define SERRATE_DETAIL_CASE(X, OPCODE, Name, arity, types, kind, cost, reads_nan_bits) \
  case OPCODE:                                                                         \
    return {#Name, arity, types, OpInfo::Kind::kind, OpInfo::Cost::cost, reads_nan_bits};
    SERRATE_DETAIL_BASIC_ROWS(SERRATE_DETAIL_CASE, )
    SERRATE_DETAIL_UNARY_ROWS(SERRATE_DETAIL_CASE, )
    SERRATE_DETAIL_ELEMENTARY_ROWS(SERRATE_DETAIL_CASE, )
    SERRATE_DETAIL_BINARY_ROWS(SERRATE_DETAIL_CASE, )
#undef SERRATE_DETAIL_CASE
    default:
      return {};
  }
}

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
