// The machine that runs programs: what the host assembles and the device interprets.
//
// A warp takes a tile of items through each step, item 32 j + lane being the lane's j-th. A lane has three
// accumulators in registers: `narrow` for 32-bit values, `wide` for 64-bit ones, and `flags`, a bit for each boolean.
// A step reads its first operand from an accumulator and leaves its result in one. Every other live value is in a
// slot of the warp's shared memory, as a plain array in item order, or as each lane's word of flags.
#pragma once

#include <cuda_runtime_api.h>
#include <serrate/plugin.h>

#include <cstdint>

#include "runtime/job.hpp"
#include "runtime/tuning.hpp"

// clang-format off
/// X(handler, opcode, operation, type, the handler for swapped operands). Each comes in two forms, whose second
/// operands are a slot and the immediate. Opcode 0 marks one that is reached only by swapping.
#define SERRATE_BINARY_HANDLERS(X)                                                                    \
  SERRATE_NUMBER_HANDLERS(X, Float, float)                                                            \
  SERRATE_NUMBER_HANDLERS(X, Double, double)                                                          \
  SERRATE_NUMBER_HANDLERS(X, Integer, std::int64_t)                                                   \
  X(kDivideFloat, SERRATE_OP_DIVIDE, sdk::op::Divide, float, kNone)                                   \
  X(kDivideDouble, SERRATE_OP_DIVIDE, sdk::op::Divide, double, kNone)                                 \
  X(kAndInteger, SERRATE_OP_AND, sdk::op::And, std::int64_t, kAndInteger)                             \
  X(kOrInteger, SERRATE_OP_OR, sdk::op::Or, std::int64_t, kOrInteger)                                 \
  X(kXorInteger, SERRATE_OP_XOR, sdk::op::Xor, std::int64_t, kXorInteger)                             \
  X(kShiftLeftInteger, SERRATE_OP_SHIFT_LEFT, sdk::op::ShiftLeft, std::int64_t, kNone)                \
  X(kShiftRightInteger, SERRATE_OP_SHIFT_RIGHT, sdk::op::ShiftRight, std::int64_t, kNone)

#define SERRATE_NUMBER_HANDLERS(X, Type, T)                                                           \
  X(kAdd##Type, SERRATE_OP_ADD, sdk::op::Add, T, kAdd##Type)                                          \
  X(kSubtract##Type, SERRATE_OP_SUBTRACT, sdk::op::Subtract, T, kSubtractFrom##Type)                  \
  X(kSubtractFrom##Type, 0, Swapped<sdk::op::Subtract>, T, kSubtract##Type)                           \
  X(kMultiply##Type, SERRATE_OP_MULTIPLY, sdk::op::Multiply, T, kMultiply##Type)                      \
  X(kMinimum##Type, SERRATE_OP_MINIMUM, sdk::op::Minimum, T, kNone)                                   \
  X(kMaximum##Type, SERRATE_OP_MAXIMUM, sdk::op::Maximum, T, kNone)                                   \
  X(kEqual##Type, SERRATE_OP_EQUAL, sdk::op::Equal, T, kEqual##Type)                                  \
  X(kNotEqual##Type, SERRATE_OP_NOT_EQUAL, sdk::op::NotEqual, T, kNotEqual##Type)                     \
  X(kLess##Type, SERRATE_OP_LESS, sdk::op::Less, T, kGreater##Type)                                   \
  X(kGreater##Type, 0, Swapped<sdk::op::Less>, T, kLess##Type)                                        \
  X(kLessEqual##Type, SERRATE_OP_LESS_EQUAL, sdk::op::LessEqual, T, kGreaterEqual##Type)              \
  X(kGreaterEqual##Type, 0, Swapped<sdk::op::LessEqual>, T, kLessEqual##Type)

/// X(handler, opcode, operation, type)
#define SERRATE_UNARY_HANDLERS(X)                                                                     \
  X(kNegateFloat, SERRATE_OP_NEGATE, sdk::op::Negate, float)                                          \
  X(kNegateDouble, SERRATE_OP_NEGATE, sdk::op::Negate, double)                                        \
  X(kNegateInteger, SERRATE_OP_NEGATE, sdk::op::Negate, std::int64_t)                                 \
  X(kAbsFloat, SERRATE_OP_ABS, sdk::op::Abs, float)                                                   \
  X(kAbsDouble, SERRATE_OP_ABS, sdk::op::Abs, double)                                                 \
  X(kAbsInteger, SERRATE_OP_ABS, sdk::op::Abs, std::int64_t)                                          \
  X(kSqrtFloat, SERRATE_OP_SQRT, sdk::op::Sqrt, float)                                                \
  X(kSqrtDouble, SERRATE_OP_SQRT, sdk::op::Sqrt, double)                                              \
  X(kFloorFloat, SERRATE_OP_FLOOR, sdk::op::Floor, float)                                             \
  X(kFloorDouble, SERRATE_OP_FLOOR, sdk::op::Floor, double)

/// X(handler, from, to)
#define SERRATE_CAST_HANDLERS(X)                                                                      \
  X(kFloatToDouble, float, double)                                                                    \
  X(kFloatToInteger, float, std::int64_t)                                                             \
  X(kDoubleToFloat, double, float)                                                                    \
  X(kDoubleToInteger, double, std::int64_t)                                                           \
  X(kIntegerToFloat, std::int64_t, float)                                                             \
  X(kIntegerToDouble, std::int64_t, double)

/// X(handler, opcode, operation, type, operands) for the frequent functions whose common path is worth inlining.
/// They pass their result through `narrow` or `wide`, but when an argument is not common they fall back on kGeneral.
#define SERRATE_COMMON_HANDLERS(X)                                                                    \
  X(kSinFloat, SERRATE_OP_SIN, sdk::op::Sin, float, 1)                                                \
  X(kCosFloat, SERRATE_OP_COS, sdk::op::Cos, float, 1)                                                \
  X(kSinhFloat, SERRATE_OP_SINH, sdk::op::Sinh, float, 1)                                             \
  X(kCoshFloat, SERRATE_OP_COSH, sdk::op::Cosh, float, 1)                                             \
  X(kExpFloat, SERRATE_OP_EXP, sdk::op::Exp, float, 1)                                                \
  X(kLogFloat, SERRATE_OP_LOG, sdk::op::Log, float, 1)                                                \
  X(kLog10Float, SERRATE_OP_LOG10, sdk::op::Log10, float, 1)                                          \
  X(kHypotFloat, SERRATE_OP_HYPOT, sdk::op::Hypot, float, 2)                                          \
  X(kRemainderFloat, SERRATE_OP_REMAINDER, sdk::op::Remainder, float, 2)                              \
  X(kQuotientInteger, SERRATE_OP_FLOOR_DIVIDE, SmallDivision<false>, std::int64_t, 2)                 \
  X(kRemainderInteger, SERRATE_OP_REMAINDER, SmallDivision<true>, std::int64_t, 2)
// clang-format on

namespace serrate::cuda {

/// Handlers that differ in a size of 1, 2, 4 or 8 bytes, or in narrow and wide, are adjacent and in that order.
enum Handler : std::uint8_t {
  kNone,  // Ends a program.
  kWait,  // For the loads that were issued into slots.

  kConstantFlags,
  kConstantNarrow,
  kConstantWide,
  kFetch,  // Does nothing else.
  kIndex,
  kList,  // Uses the slot b as scratch.

  // The immediate is the array. kLoad4 and kLoad8 write slot b, asynchronously; the others fill an accumulator.
  kLoad1,
  kLoad2,
  kLoad4,
  kLoad8,
  kGather1,  // The detail is the input, for its length.
  kGather2,
  kGather4,
  kGather8,
  kStartGather4,  // Asynchronous too.

  kWidenSigned,  // The detail is the number of high bits to drop first.
  kWidenUnsigned,
  kLowHalf,
  kFromHalf,
  kToHalf,
  kNonZero,
  kFlagsToNarrow,  // The immediate where a flag is set, and zero elsewhere.
  kFlagsToWide,
  kCanonicalFloat,
  kCanonicalDouble,
  kSquareFloat,
  kSquareDouble,
  kAddSquareFloat,  // a + b * b, rounded twice.
  kAddSquareDouble,
  kLogic,         // Bit 2 a + b of the detail.
  kSelectNarrow,  // a where `flags` differs from the detail, else b.
  kSelectNarrowConstant,
  kSelectWide,
  kSelectWideConstant,
  kGeneral,  // Any operation on numbers, from slots to a slot, item by item. The immediate is a GeneralOperation.

  kStore1,  // The immediate is the array.
  kStore2,
  kStore4,
  kStore8,
  kStoreKept1,  // Only the items in Sinks::masks, from Sinks::tile_sums on.
  kStoreKept2,
  kStoreKept4,
  kStoreKept8,
  kMark,    // Writes `flags` to Sinks::masks, and their count as kAddUp does.
  kAddUp,   // Writes the tile's sum to Sinks::tile_sums[tile + 1].
  kPrefix,  // Stores prefix sums from Sinks::tile_sums[tile] on.
  kBin,     // The immediate is the number of bins.
  kCount,   // Adds one to slot a of the histogram, where `flags` is set.
  kWeigh,   // Adds the weight b instead. The immediate is a GeneralOperation, for the slot a.

#define SERRATE_NAME(NAME, ...) NAME,
#define SERRATE_TWO_NAMES(NAME, ...) NAME, NAME##Constant,
  // clang-format off
  SERRATE_BINARY_HANDLERS(SERRATE_TWO_NAMES)
  SERRATE_UNARY_HANDLERS(SERRATE_NAME)
  SERRATE_CAST_HANDLERS(SERRATE_NAME)
  SERRATE_COMMON_HANDLERS(SERRATE_NAME)
// clang-format on
#undef SERRATE_NAME
#undef SERRATE_TWO_NAMES
};

/// The bits of `flags` that mean anything.
inline constexpr int kAllFlags = (1 << kThreadItems) - 1;

/// Slots are addressed in units of one word for each lane.
inline constexpr int kSlotUnit = 4 * kWarpSize;
inline constexpr std::uint16_t kNoSlot = 0xffff;

/// Which accumulator a value passes through.
enum class Width : std::uint8_t { kFlags, kNarrow, kWide, kNothing };

/// A copy between an accumulator and a slot, in 16 bits: one for the Width, and above them the slot. Zero is none.
SERRATE_FN constexpr std::uint32_t move_bit(Width width) { return 1U << static_cast<int>(width); }
inline constexpr int kMoveSlotShift = 3;

/// Whole words, since narrower fields would cost the interpreter registers.
struct alignas(16) Step {
  std::uint32_t action;  ///< From the low end: the Handler, a byte of detail, and the slot b.
  std::uint32_t moves;   ///< Before the handler runs: the last result to keep, and in the high half what to fetch.
  std::uint64_t immediate;
};

struct GeneralOperation {
  std::uint8_t op;
  std::uint8_t type;
  std::uint8_t operand_type;
  std::uint8_t narrow_to;
  std::uint16_t a;   ///< Scratch, through which the first operand passes.
  std::uint16_t to;  ///< The same for the result.
};

/// Room for any likely program. Before CUDA 12.1 a kernel's arguments must fit in 4 KiB.
inline constexpr int kMostSteps = CUDART_VERSION >= 12010 ? 352 : 208;

/// A kernel's argument, and so read through the constant cache.
struct Bytecode {
  std::int64_t length;
  serrate_lists lists;
  Sinks sinks;
  int slot_bytes;  ///< For each warp.
  bool uses_lists;
  std::uint16_t held_value;  ///< The slots that a reduction reads afterwards.
  std::uint16_t held_flags;
  std::uint64_t input_lengths[SERRATE_MAX_INPUTS + 1];  ///< The last is that of the offsets.
  Step steps[kMostSteps];
};

}  // namespace serrate::cuda
