// Runs bytecode for one tile. It is large, so only two kernels include it.
#pragma once

#include <serrate/sdk/evaluate.hpp>

#include "interpreter/machine.cuh"
#include "runtime/division.cuh"

namespace serrate::cuda {

/// The one copy in a kernel of every operation that has no handler, and of the rare paths of those that have.
inline __device__ __noinline__ std::uint64_t evaluate_general(GeneralOperation operation, std::uint64_t a,
                                                              std::uint64_t b) {
  // Whatever reads the inputs or the item's position has a handler, so its code is left out here.
  const sdk::OpInfo info = sdk::op_info(operation.op);
  if (info.arity == 0 || info.kind == sdk::OpInfo::Kind::memory) __builtin_unreachable();
  const serrate_instruction step{operation.op, operation.type,     operation.operand_type, 0, 0, 0,
                                 {},           operation.narrow_to};
  return sdk::evaluate(step, nullptr, {}, a, b, 0);
}

namespace steps {

template <class Op>
struct Swapped {
  template <class T>
  static SERRATE_DEVICE auto any(T a, T b) {
    return Op::any(b, a);
  }
};

template <class Stored>
SERRATE_DEVICE void load(Machine& machine, const Operands& step) {
  const Tile& tile = machine.tile;
  const Stored* from = reinterpret_cast<const Stored*>(step.immediate) + tile.begin;
  warp_claim_slot();
  if constexpr (sizeof(Stored) < 4) {
    from += lane_id();
    machine.produce([&](int j) { return tile.has(j) ? std::uint32_t{__ldg(from + j * kWarpSize)} : 0U; });
  } else if (tile.count == kTile && reinterpret_cast<std::uintptr_t>(from) % sizeof(uint4) == 0) {
    uint4* to = machine.slot<uint4>(step.b);
#pragma unroll
    for (int k = 0; k < static_cast<int>(kTile * sizeof(Stored) / sizeof(uint4)); k += kWarpSize) {
      start_copy(to + k, reinterpret_cast<const uint4*>(from) + lane_id() + k);
    }
  } else {
    from += lane_id();
    SERRATE_EACH_ITEM(j) start_copy(machine.slot<Stored>(step.b) + j * kWarpSize, from + j * kWarpSize, tile.has(j));
  }
}

template <class Stored>
SERRATE_DEVICE void gather(Machine& machine, const Operands& step, const Bytecode& code) {
  const auto* from = reinterpret_cast<const Stored*>(step.immediate);
  const std::uint64_t length = code.input_lengths[step.detail];
  machine.transform<std::uint64_t>([&](std::uint64_t at) { return at < length ? Word<Stored>{__ldg(from + at)} : 0; });
}

SERRATE_DEVICE void start_gather(Machine& machine, const Operands& step, const Bytecode& code) {
  const auto* from = reinterpret_cast<const std::uint32_t*>(step.immediate);
  const std::uint64_t length = code.input_lengths[step.detail];
  std::uint32_t* to = machine.slot<std::uint32_t>(step.b);
  warp_claim_slot();
  SERRATE_EACH_ITEM(j) start_copy(to + j * kWarpSize, from + machine.wide[j], machine.wide[j] < length);
}

SERRATE_DEVICE void logic(Machine& machine, const Operands& step) {
  const std::uint32_t a = machine.flags;
  const std::uint32_t b = step.b == kNoSlot ? 0 : *machine.slot<std::uint32_t>(step.b);
  const auto row = [&](int bit, std::uint32_t items) { return (step.detail >> bit & 1) != 0 ? items : 0; };
  machine.flags = row(0, ~a & ~b) | row(1, ~a & b) | row(2, a & ~b) | row(3, a & b);
}

template <class T, bool Immediate>
SERRATE_DEVICE void select(Machine& machine, const Operands& step) {
  const std::uint32_t first = machine.flags ^ step.detail;
  machine.combine<T, Immediate>(step, [&](T a, T b, int j) { return (first >> j & 1) != 0 ? a : b; });
}

/// False, with nothing done, if any item of the warp needs the rare path.
template <class Op, class T, int Arity>
SERRATE_DEVICE bool try_common(Machine& machine, const Operands& step) {
  const auto call = [&](T a, int place, const auto& function) {
    if constexpr (Arity == 1) {
      return function(a);
    } else {
      return function(a, machine.slot<T>(step.b)[place]);
    }
  };
  bool common = true;
  SERRATE_EACH_ITEM(j) common &= call(machine.get<T>(j), j * kWarpSize, [](auto... x) { return Op::is_common(x...); });
  if (!__all_sync(kWholeWarp, common)) return false;
  machine.transform_in_turns<T>(
      [&](T a, int place) { return call(a, place, [](auto... x) { return Op::common(x...); }); });
  return true;
}

SERRATE_DEVICE void general(Machine& machine, const Operands& step) {
  const auto operation = sdk::bit_cast<GeneralOperation>(step.immediate);
  const bool from_narrow = operation.operand_type == SERRATE_FLOAT32;
  const bool to_narrow = operation.type == SERRATE_FLOAT32;
  warp_claim_slot();
  from_narrow ? machine.keep<std::uint32_t>(operation.a) : machine.keep<std::uint64_t>(operation.a);
#pragma unroll 1
  for (int place = 0; place < kTile; place += kWarpSize) {
    const auto read = [&](std::uint32_t where) -> std::uint64_t {
      return from_narrow ? machine.slot<std::uint32_t>(where)[place] : machine.slot<std::uint64_t>(where)[place];
    };
    const std::uint64_t result = evaluate_general(operation, read(operation.a), step.b == kNoSlot ? 0 : read(step.b));
    if (to_narrow) {
      machine.slot<std::uint32_t>(operation.to)[place] = static_cast<std::uint32_t>(result);
    } else {
      machine.slot<std::uint64_t>(operation.to)[place] = result;
    }
  }
  machine.forget();
  to_narrow ? machine.fetch<std::uint32_t>(operation.to) : machine.fetch<std::uint64_t>(operation.to);
}

}  // namespace steps

/// Runs a program on a tile that is not empty, with its slots at that offset in shared memory. `cursor` is for
/// warp_locate. Steps from kStore1 to kWeigh go to Consumer::run<handler>(machine, operands, code).
template <class Consumer>
SERRATE_DEVICE void warp_interpret(const Bytecode& code, std::uint32_t slots, const Tile& tile, std::int64_t& cursor) {
  using namespace steps;
  using std::int64_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
  Machine machine(slots, tile);
  for (int counter = 0;; ++counter) {
    const uint32_t action = code.steps[counter].action;
    const uint32_t moves = code.steps[counter].moves;
    if (moves != 0) machine.move(moves);
    // clang-format off
    switch (action & 0xff) {
#define SERRATE_STEP(NAME, ...) case NAME: { const Operands step(action, code.steps[counter].immediate); __VA_ARGS__; } continue;
      case kWait: warp_finish_copies(); continue;
      SERRATE_STEP(kConstantFlags, machine.flags = static_cast<uint32_t>(step.immediate))
      SERRATE_STEP(kConstantNarrow, machine.produce([&](int) { return static_cast<uint32_t>(step.immediate); }))
      SERRATE_STEP(kConstantWide, machine.produce([&](int) { return step.immediate; }))
      case kFetch: continue;
      SERRATE_STEP(kIndex, machine.produce([&](int j) { return tile.begin + Tile::place(j); }))
      SERRATE_STEP(kList, warp_locate(code.lists, tile, cursor, machine.slot<int>(step.b) - lane_id(), machine.wide))

      SERRATE_STEP(kStartGather4, start_gather(machine, step, code))
      SERRATE_STEP(kLoad1, load<uint8_t>(machine, step))
      SERRATE_STEP(kLoad2, load<uint16_t>(machine, step))
      SERRATE_STEP(kLoad4, load<uint32_t>(machine, step))
      SERRATE_STEP(kLoad8, load<uint64_t>(machine, step))
      SERRATE_STEP(kGather1, gather<uint8_t>(machine, step, code))
      SERRATE_STEP(kGather2, gather<uint16_t>(machine, step, code))
      SERRATE_STEP(kGather4, gather<uint32_t>(machine, step, code))
      SERRATE_STEP(kGather8, gather<uint64_t>(machine, step, code))

#define SERRATE_TRANSFORM(NAME, T, ...) SERRATE_STEP(NAME, machine.transform<T>([&](T a) { return __VA_ARGS__; }))
      SERRATE_TRANSFORM(kWidenSigned, uint32_t, int64_t{static_cast<int>(a << step.detail) >> step.detail})
      SERRATE_TRANSFORM(kWidenUnsigned, uint32_t, uint64_t{a & (UINT32_MAX >> step.detail)})
      SERRATE_TRANSFORM(kLowHalf, uint64_t, static_cast<uint32_t>(a))
      SERRATE_TRANSFORM(kFromHalf, uint32_t, sdk::half_to_float(static_cast<uint16_t>(a)))
      SERRATE_TRANSFORM(kToHalf, float, uint32_t{sdk::float_to_half(a)})
      SERRATE_TRANSFORM(kNonZero, uint32_t, a != 0)
      SERRATE_TRANSFORM(kFlagsToNarrow, Flag, a ? static_cast<uint32_t>(step.immediate) : 0U)
      SERRATE_TRANSFORM(kFlagsToWide, Flag, a ? step.immediate : uint64_t{0})
      SERRATE_TRANSFORM(kCanonicalFloat, float, sdk::canonical(a))
      SERRATE_TRANSFORM(kCanonicalDouble, double, sdk::canonical(a))
      SERRATE_TRANSFORM(kSquareFloat, float, a * a)
      SERRATE_TRANSFORM(kSquareDouble, double, a * a)
#define SERRATE_UNARY(NAME, OPCODE, Op, T) SERRATE_TRANSFORM(NAME, T, Op::any(a))
#define SERRATE_CAST(NAME, From, To) SERRATE_TRANSFORM(NAME, From, sdk::cast<To>(a))
      SERRATE_UNARY_HANDLERS(SERRATE_UNARY)
      SERRATE_CAST_HANDLERS(SERRATE_CAST)

#define SERRATE_COMBINE(NAME, T, IMMEDIATE, ...) \
      SERRATE_STEP(NAME, machine.combine<T, IMMEDIATE>(step, [](T a, T b, int) { return __VA_ARGS__; }))
#define SERRATE_BINARY(NAME, OPCODE, Op, T, SWAPPED) \
      SERRATE_COMBINE(NAME, T, false, Op::any(a, b)) SERRATE_COMBINE(NAME##Constant, T, true, Op::any(a, b))
      SERRATE_BINARY_HANDLERS(SERRATE_BINARY)
      SERRATE_COMBINE(kAddSquareFloat, float, false, a + b * b)
      SERRATE_COMBINE(kAddSquareDouble, double, false, a + b * b)
      SERRATE_STEP(kLogic, logic(machine, step))
      SERRATE_STEP(kSelectNarrow, steps::select<float, false>(machine, step))
      SERRATE_STEP(kSelectNarrowConstant, steps::select<float, true>(machine, step))
      SERRATE_STEP(kSelectWide, steps::select<uint64_t, false>(machine, step))
      SERRATE_STEP(kSelectWideConstant, steps::select<uint64_t, true>(machine, step))

#define SERRATE_SINK(NAME) SERRATE_STEP(NAME, Consumer::template run<NAME>(machine, step, code))
      SERRATE_SINK(kStore1) SERRATE_SINK(kStore2) SERRATE_SINK(kStore4) SERRATE_SINK(kStore8)
      SERRATE_SINK(kStoreKept1) SERRATE_SINK(kStoreKept2) SERRATE_SINK(kStoreKept4) SERRATE_SINK(kStoreKept8)
      SERRATE_SINK(kMark) SERRATE_SINK(kAddUp) SERRATE_SINK(kPrefix)
      SERRATE_SINK(kBin) SERRATE_SINK(kCount) SERRATE_SINK(kWeigh)

#define SERRATE_COMMON(NAME, OPCODE, Op, T, OPERANDS) \
      case NAME: if (try_common<Op, T, OPERANDS>(machine, {action, code.steps[counter].immediate})) continue; break;
      SERRATE_COMMON_HANDLERS(SERRATE_COMMON)
      case kGeneral: break;
      case kNone: __syncwarp(); return;
      default: __builtin_unreachable();
#undef SERRATE_STEP
#undef SERRATE_TRANSFORM
#undef SERRATE_UNARY
#undef SERRATE_CAST
#undef SERRATE_COMBINE
#undef SERRATE_BINARY
#undef SERRATE_SINK
#undef SERRATE_COMMON
    }
    // clang-format on
    general(machine, {action, code.steps[counter].immediate});
  }
}

}  // namespace serrate::cuda
