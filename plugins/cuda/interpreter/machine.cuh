// A lane's share of the machine in bytecode.hpp, and the ways in which a step moves values through it.
#pragma once

#include <serrate/sdk/scalar.hpp>
#include <type_traits>

#include "interpreter/bytecode.hpp"
#include "runtime/tiles.cuh"

namespace serrate::cuda {

/// Stands for `flags` where a type picks an accumulator.
using Flag = sdk::Bool;

/// The unsigned type of the accumulator that items of T pass through.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

/// What a handler needs of its Step. Each decodes its own, or the compiler would decode for all before dispatching.
struct Operands {
  SERRATE_DEVICE Operands(std::uint32_t action, std::uint64_t word) : immediate(word) {
    action = opaque(action);
    detail = action >> 8 & 0xff;
    b = action >> 16;
  }

  std::uint32_t detail;
  std::uint32_t b;
  std::uint64_t immediate;
};

/// Comes before any write to a slot, whose bytes another lane may have been reading as a value of another width.
SERRATE_DEVICE void warp_claim_slot() { __syncwarp(); }

struct Machine {
  SERRATE_DEVICE Machine(std::uint32_t slots, const Tile& items)
      : tile(items),
        narrow_address(opaque(__cvta_generic_to_shared(shared_memory) + slots + 4 * lane_id())),
        wide_address(opaque(__cvta_generic_to_shared(shared_memory) + slots + 8 * lane_id())) {}

  Tile tile;
  std::uint32_t narrow_address;  ///< Of this lane's first item in a slot at 0.
  std::uint32_t wide_address;
  std::uint32_t flags = 0;
  std::uint32_t narrow[kThreadItems] = {};
  std::uint64_t wide[kThreadItems] = {};

  template <class T>
  SERRATE_DEVICE T get(int j) const {
    if constexpr (sizeof(T) == 1) {
      return (flags >> j & 1) != 0;
    } else if constexpr (sizeof(T) == 4) {
      return sdk::bit_cast<T>(narrow[j]);
    } else {
      return sdk::bit_cast<T>(wide[j]);
    }
  }

  /// This lane's first item in a slot. Its j-th is 32 j further on.
  template <class T>
  SERRATE_DEVICE T* slot(std::uint32_t where) const {
    const std::uint32_t first = sizeof(T) == 4   ? narrow_address
                                : sizeof(T) == 8 ? wide_address
                                                 : wide_address + 8 * lane_id();
    return static_cast<T*>(__cvta_shared_to_generic(first + where * kSlotUnit));
  }

  template <class T>
  SERRATE_DEVICE void fetch(std::uint32_t where) {
    SERRATE_EACH_ITEM(j) set(j, slot<T>(where)[j * kWarpSize]);
  }

  template <class T>
  SERRATE_DEVICE void keep(std::uint32_t where) const {
    SERRATE_EACH_ITEM(j) slot<T>(where)[j * kWarpSize] = get<T>(j);
  }

  /// Carries out Step::moves.
  SERRATE_DEVICE void move(std::uint32_t moves) {
    if (const std::uint32_t kept = moves & 0xffff; kept != 0) {
      const std::uint32_t where = kept >> kMoveSlotShift;
      warp_claim_slot();
      if ((kept & move_bit(Width::kNarrow)) != 0) {
        keep<std::uint32_t>(where);
      } else if ((kept & move_bit(Width::kWide)) != 0) {
        keep<std::uint64_t>(where);
      } else {
        *slot<std::uint32_t>(where) = flags;
      }
    }
    if (const std::uint32_t fetched = moves >> 16; fetched != 0) {
      const std::uint32_t where = fetched >> kMoveSlotShift;
      if ((fetched & move_bit(Width::kNarrow)) != 0) {
        fetch<std::uint32_t>(where);
      } else if ((fetched & move_bit(Width::kWide)) != 0) {
        fetch<std::uint64_t>(where);
      } else {
        flags = *slot<std::uint32_t>(where);
      }
    }
  }

  /// Ends the life of every accumulator, so that a call just before this need not preserve them.
  SERRATE_DEVICE void forget() {
    flags = 0;
    SERRATE_EACH_ITEM(j) narrow[j] = wide[j] = 0;
  }

  /// Makes item(j) the step's result, in the accumulator of its type.
  template <class Items>
  SERRATE_DEVICE void produce(const Items& item) {
    using Result = decltype(item(0));
    if constexpr (sizeof(Result) == 1) {
      std::uint32_t bits = 0;
      SERRATE_EACH_ITEM(j) {
        if (item(j)) bits |= 1U << j;
      }
      flags = bits;
    } else {
      SERRATE_EACH_ITEM(j) set(j, sdk::bit_cast<Word<Result>>(item(j)));
    }
  }

  /// The step function(a).
  template <class T, class Function>
  SERRATE_DEVICE void transform(const Function& function) {
    produce([&](int j) { return function(get<T>(j)); });
  }

  /// The step function(a, 32 j), for a long function that keeps the width. A rolled loop cannot index registers, so the
  /// items rotate through the first few.
  template <class T, class Function>
  SERRATE_DEVICE void transform_in_turns(const Function& function) {
#pragma unroll 1
    for (int place = 0; place < kTile; place += kTurnItems * kWarpSize) {
      Word<T> rotated[kThreadItems];
      SERRATE_EACH_ITEM(j) {
        const int from = (j + kTurnItems) % kThreadItems;
        rotated[j] = from < kTurnItems ? sdk::bit_cast<Word<T>>(function(get<T>(from), place + from * kWarpSize))
                                       : get<Word<T>>(from);
      }
      SERRATE_EACH_ITEM(j) set(j, rotated[j]);
    }
  }

  /// The step function(a, b, j), where b is in a slot or is the immediate.
  template <class T, bool Immediate, class Function>
  SERRATE_DEVICE void combine(const Operands& step, const Function& function) {
    produce([&](int j) {
      const T b = Immediate ? sdk::from_word<T>(step.immediate) : slot<T>(step.b)[j * kWarpSize];
      return function(get<T>(j), b, j);
    });
  }

 private:
  SERRATE_DEVICE void set(int j, std::uint32_t word) { narrow[j] = word; }
  SERRATE_DEVICE void set(int j, std::uint64_t word) { wide[j] = word; }
};

}  // namespace serrate::cuda
