// A lane's share of the machine in bytecode.hpp, and the ways in which a step moves values through it.
#pragma once

#include <serrate/sdk/scalar.hpp>
#include <type_traits>

#include "bytecode.hpp"
#include "tiles.cuh"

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

  /// Copies a slot to an accumulator.
  SERRATE_DEVICE void fetch(std::uint32_t move) {
    const auto width = static_cast<Width>(move & 3);
    if (width == Width::kNarrow) {
      SERRATE_EACH_ITEM(j) narrow[j] = slot<std::uint32_t>(move >> 2)[j * kWarpSize];
    } else if (width == Width::kWide) {
      SERRATE_EACH_ITEM(j) wide[j] = slot<std::uint64_t>(move >> 2)[j * kWarpSize];
    } else {
      flags = *slot<std::uint32_t>(move >> 2);
    }
  }

  /// Copies an accumulator to a slot.
  SERRATE_DEVICE void keep(std::uint32_t move) const {
    const auto width = static_cast<Width>(move & 3);
    if (width == Width::kNarrow) {
      SERRATE_EACH_ITEM(j) slot<std::uint32_t>(move >> 2)[j * kWarpSize] = narrow[j];
    } else if (width == Width::kWide) {
      SERRATE_EACH_ITEM(j) slot<std::uint64_t>(move >> 2)[j * kWarpSize] = wide[j];
    } else {
      *slot<std::uint32_t>(move >> 2) = flags;
    }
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
