// The instructions of a compiled program. Each works on a few rows of a tile at once, so that their loads overlap.
//
// Every length is below 2^31, so a position that is in bounds fits 32 bits.
#pragma once

#include <serrate/sdk/scalar.hpp>

#include "runtime/division.cuh"
#include "runtime/rows.cuh"

namespace serrate::cuda::compiled {

using std::int64_t, std::uint32_t, std::uint64_t;

template <int Dtype>
struct Types;
#define SERRATE_ENTRY(DTYPE, InMemory, InProgram) \
  template <>                                     \
  struct Types<DTYPE> {                           \
    using Stored = InMemory;                      \
    using Value = InProgram;                      \
  };
SERRATE_DTYPES(SERRATE_ENTRY)
#undef SERRATE_ENTRY

template <int Dtype>
using Stored = typename Types<Dtype>::Stored;
template <int Dtype>
using Value = typename Types<Dtype>::Value;

template <int Opcode>
struct Operation;
#define SERRATE_ENTRY(OPCODE, Name) \
  template <>                       \
  struct Operation<OPCODE> : std::type_identity<sdk::op::Name> {};
SERRATE_UNARY_OPS(SERRATE_ENTRY)
SERRATE_BINARY_OPS(SERRATE_ENTRY)
#undef SERRATE_ENTRY

/// The rows that are being computed, and their items' lists.
template <int N>
struct Items : TileRows<N, uint32_t> {
  Rows<uint32_t, N> lists;
};

template <int Dtype>
SERRATE_DEVICE const Stored<Dtype>* input_at(uint64_t address) {
  return reinterpret_cast<const Stored<Dtype>*>(address);
}

template <int Dtype>
SERRATE_DEVICE Value<Dtype> load_if(bool wanted, const Stored<Dtype>* from) {
  return sdk::widen<Dtype, Value<Dtype>>(wanted ? __ldg(from) : Stored<Dtype>{0});
}

template <int Type, int N>
SERRATE_DEVICE auto constant(const Items<N>& /*items*/, uint64_t word) {
  return make_rows<N>([&](int) { return sdk::from_word<Value<Type>>(word); });
}

template <int N>
SERRATE_DEVICE auto index(const Items<N>& items) {
  return make_rows<N>([&](int row) { return int64_t{items.first_index() + row * kWarpSize}; });
}

template <int N>
SERRATE_DEVICE auto list(const Items<N>& items) {
  return make_rows<N>([&](int row) { return int64_t{items.lists.at[row]}; });
}

template <int N>
SERRATE_DEVICE auto rank(const Items<N>& items, uint64_t offsets) {
  return make_rows<N>([&](int row) {
    const uint32_t start = __ldg(input_at<SERRATE_UINT32>(offsets) + 2 * uint64_t{items.lists.at[row]});
    return int64_t{items.first_index() + row * kWarpSize - start};
  });
}

template <int Dtype, int N>
SERRATE_DEVICE auto load(const Items<N>& items, uint64_t address) {
  const auto* first = input_at<Dtype>(address) + items.first_index();
  return make_rows<N>([&](int row) { return load_if<Dtype>(items.has(row), first + row * kWarpSize); });
}

template <int Dtype, int N>
SERRATE_DEVICE auto gather(const Rows<int64_t, N>& positions, uint64_t address, uint64_t length) {
  return make_rows<N>([&](int row) {
    const auto at = static_cast<uint64_t>(positions.at[row]);
    return load_if<Dtype>(at < length, input_at<Dtype>(address) + static_cast<uint32_t>(at));
  });
}

/// For positions that are known to be in bounds.
template <int Dtype, int N>
SERRATE_DEVICE auto gather(const Rows<int64_t, N>& positions, uint64_t address) {
  return make_rows<N>([&](int row) { return load_if<Dtype>(true, input_at<Dtype>(address) + positions.at[row]); });
}

template <class T, int N>
SERRATE_DEVICE auto select(const Rows<T, N>& a, const Rows<T, N>& b, const Rows<sdk::Bool, N>& condition) {
  return make_rows<N>([&](int row) { return condition.at[row] != 0 ? a.at[row] : b.at[row]; });
}

template <int Type, class T, int N>
SERRATE_DEVICE auto cast(const Rows<T, N>& a) {
  return make_rows<N>([&](int row) { return sdk::cast<Value<Type>>(a.at[row]); });
}

template <int Dtype, class T, int N>
SERRATE_DEVICE auto narrow(const Rows<T, N>& a) {
  return make_rows<N>([&](int row) {
    if constexpr (sdk::kIsFloat<T>) {
      return sdk::narrow_to_half(a.at[row]);
    } else {
      return int64_t{static_cast<Stored<Dtype>>(a.at[row])};
    }
  });
}

template <int Type, class T, int N>
SERRATE_DEVICE auto bits(const Rows<T, N>& a) {
  return make_rows<N>([&](int row) { return sdk::from_word<Value<Type>>(sdk::to_word(a.at[row])); });
}

template <class Op, class T, class... More>
__device__ __noinline__ T compute_rarely(T a, More... b) {
  return Op::any(a, b...);
}

/// Any operation from NEGATE on. Unless its bits show, a NaN stays as the hardware gave it.
template <int Opcode, bool BitsShow, class T, int N, class... More>
SERRATE_DEVICE auto compute(const Rows<T, N>& a, const More&... b) {
  using Op = typename Operation<Opcode>::type;
  constexpr bool kDivides =
      std::is_same_v<T, int64_t> && (Opcode == SERRATE_OP_FLOOR_DIVIDE || Opcode == SERRATE_OP_REMAINDER);
  const auto settled = [](auto value) { return BitsShow && Op::kArithmetic ? sdk::settle(value) : value; };
  if constexpr (kDivides || (Op::kHasRarePath && sdk::kIsFloat<T>)) {
    using Paths = std::conditional_t<kDivides, SmallDivision<Opcode == SERRATE_OP_REMAINDER>, Op>;
    Rows<T, N> result = make_rows<N>([&](int row) { return Paths::common(a.at[row], b.at[row]...); });
    bool common = true;
    SERRATE_EACH_ROW(row) common &= Paths::is_common(a.at[row], b.at[row]...);
    if (!common) result = make_rows<N>([&](int row) { return compute_rarely<Op>(a.at[row], b.at[row]...); });
    return make_rows<N>([&](int row) { return settled(result.at[row]); });
  } else {
    return make_rows<N>([&](int row) { return settled(Op::any(a.at[row], b.at[row]...)); });
  }
}

/// What every compiled kernel is given. The words are the program's addresses, lengths and constants.
template <int Words>
struct Arguments {
  uint64_t words[Words];
};

/// Calls Program::evaluate(items, words, sink) for the rows of a tile that is not empty.
template <class Program, class Sink>
SERRATE_DEVICE void warp_evaluate(const serrate_lists& lists, const uint64_t* words, const Tile& tile, int64_t& cursor,
                                  Sink& sink) {
  constexpr int N = Program::kRows;
  uint32_t found[kThreadItems] = {};
  if constexpr (Program::kUsesLists) {
    __shared__ __align__(16) int marks[kBlockWarps][kTile];
    warp_locate(lists, tile, cursor, marks[warp_in_block()], found);
    prefetch(lists.offsets + smaller(cursor + lane_id() * kOffsetPrefetchStride, lists.count));
  }
#pragma unroll 1
  for (int first_row = 0; first_row < kThreadItems; first_row += N) {
    Program::evaluate(Items<N>{{tile, first_row}, make_rows<N>([&](int row) { return found[row]; })}, words, sink);
    // A rolled loop cannot index registers, so the next rows' lists move to the front.
#pragma unroll
    for (int row = N; row < kThreadItems; ++row) found[row - N] = found[row];
  }
}

}  // namespace serrate::cuda::compiled
