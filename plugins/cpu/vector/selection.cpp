// Which items of a tile are kept, and which slot each falls in, without a branch on any item.
#include <serrate/sdk/histogram.hpp>

#include "variant.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {
namespace {

// For each byte, the positions of its set bits and their number.
struct BitTables {
  std::uint16_t positions[256][8] = {};
  std::uint8_t counts[256] = {};

  constexpr BitTables() {
    for (int mask = 0; mask < 256; ++mask) {
      for (std::uint16_t bit = 0; bit < 8; ++bit) {
        if ((mask >> bit & 1) != 0) positions[mask][counts[mask]++] = bit;
      }
    }
  }
};

constexpr BitTables kBits;

SERRATE_FN unsigned pack_flags(const std::uint8_t* flags) {
  uint64_t word = 0;
  __builtin_memcpy(&word, flags, sizeof word);
  // The product gathers the low bit of every byte in the top byte.
  constexpr bool kLittleEndian = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
  return word * (kLittleEndian ? 0x0102040810204080U : 0x8040201008040201U) >> 56;
}

template <std::size_t Size>
void take_items(const Selection& selection, const std::byte* values, std::byte* __restrict output) {
  const std::size_t count = selection.count;
#pragma GCC unroll 8
  for (std::size_t k = 0; k < count; ++k)
    __builtin_memcpy(output + k * Size, values + selection.positions[k] * Size, Size);
}

// For a whole number from 0 to 2^52. AVX2 has no conversion to 64 bits.
SERRATE_FN int64_t to_integer(double whole) {
  return sdk::bit_cast<int64_t>(whole + 0x1p52) - sdk::bit_cast<int64_t>(0x1p52);
}

// sdk::QuickBins in float32, which has twice the lanes. Rounding moves a position by under 2^-20 of the range's larger
// end, so that end must be few bins from zero.
class NarrowBins {
 public:
  SERRATE_FN explicit NarrowBins(const sdk::UniformBins& bins) {
    constexpr double kFarthestEnd = 512;
    const double far_end = larger(sdk::abs(bins.low), sdk::abs(bins.high)) * bins.scale;
    is_fit = far_end <= kFarthestEnd && bins.scale > 0x1p-60 && bins.scale < 0x1p60;
    if (!is_fit) return;
    low_ = static_cast<float>(bins.low);
    scale_ = static_cast<float>(bins.scale);
    beyond_ = static_cast<float>(bins.count) + 0.5F;
    clear_ = static_cast<float>(0.5 - 0x1p-19 * far_end);
    exact_low_ = low_ == bins.low ? low_ : __builtin_nanf("");
  }

  SERRATE_FN void find(const float* values, int64_t* __restrict slots, std::uint8_t* __restrict doubts) const {
    for (int i = 0; i < kBlock; ++i) {
      const float x = values[i];
      const float unbounded = (x - low_) * scale_;
      const float raised = unbounded > -0.5F ? unbounded : -0.5F;
      const float position = raised < beyond_ ? raised : beyond_;
      const float bin = sdk::floor(position);
      slots[i] = static_cast<std::int32_t>(bin) + 1;
      // Zeros often lie on the lowest edge.
      const bool is_sure = ((sdk::abs(position - bin - 0.5F) < clear_) & !sdk::is_nan(x)) | (x == exact_low_);
      doubts[i] = is_sure ? 0 : 1;
    }
  }

  bool is_fit;

 private:
  float low_ = 0, scale_ = 0, beyond_ = 0, clear_ = 0, exact_low_ = 0;
};

SERRATE_FN uint64_t pack_block(const std::uint8_t* flags) {
#if defined(__AVX512BW__)
  return _mm512_cmpneq_epi8_mask(_mm512_loadu_si512(flags), _mm512_setzero_si512());
#else
  uint64_t bits = 0;
  for (int first = 0; first < kBlock; first += 8) bits |= uint64_t{pack_flags(flags + first)} << first;
  return bits;
#endif
}

// Only the items near an edge take the full rule. Measured values are often rounded, so some lie on one.
template <class T>
void find_uniform_slots(const serrate_histogram_args& args, const T* values, std::size_t count,
                        int64_t* __restrict slots) {
  // For more, a vector loop over the whole block is quicker.
  constexpr int kMostLoneDoubts = 6;
  const sdk::UniformBins bins(args.bins, args.low, args.high);
  const auto top = static_cast<double>(args.bins);
  const sdk::QuickBins quick(bins);
  const NarrowBins narrow(bins);
  for (std::size_t first = 0; first < count; first += kBlock, values += kBlock, slots += kBlock) {
    const auto settle = [&](int i) {
      const double slot = bins.slot_as_float(values[i]);
      slots[i] = to_integer(slot >= 0 ? slot : top + 2);
    };
    uint64_t doubts = 0;
    if (sizeof(T) == sizeof(float) && narrow.is_fit) {
      std::uint8_t flags[kBlock];
      narrow.find(reinterpret_cast<const float*>(values), slots, flags);
      doubts = pack_block(flags);
    } else {
      for (int i = 0; i < kBlock; ++i) {
        slots[i] = to_integer(quick.slot_as_float(values[i]));
        doubts |= quick.is_sure(values[i]) ? 0 : UINT64_MAX;
      }
    }
    if (__builtin_popcountll(doubts) > kMostLoneDoubts) {
      for (int i = 0; i < kBlock; ++i) settle(i);
    } else {
      for (; doubts != 0; doubts &= doubts - 1) settle(__builtin_ctzll(doubts));
    }
  }
}

}  // namespace

void select_present(const std::uint8_t* present, int count, Selection& selection) {
  std::size_t kept = 0;
  Vector<std::uint16_t, 8> first{};
  const auto add = [&](int group, unsigned mask) {
    selection.masks[group] = static_cast<std::uint8_t>(mask);
    selection.before[group] = static_cast<std::uint16_t>(kept);
    store(selection.positions + kept, load<std::uint16_t, 8>(kBits.positions[mask]) + first);
    kept += kBits.counts[mask];
    first += 8;
  };
  const int whole = count / 8;
  for (int group = 0; group < whole; ++group) add(group, pack_flags(present + 8 * group));
  add(whole, count % 8 == 0 ? 0 : pack_flags(present + 8 * whole) & ((1U << count % 8) - 1));
  selection.count = static_cast<int>(kept);
}

void take(const Selection& selection, const void* values, int item_size, void* output) {
  const auto take_size = item_size == 8   ? take_items<8>
                         : item_size == 4 ? take_items<4>
                         : item_size == 2 ? take_items<2>
                                          : take_items<1>;
  take_size(selection, static_cast<const std::byte*>(values), static_cast<std::byte*>(output));
}

void take_indexes(const Selection& selection, int64_t begin, int item_size, void* output) {
  const auto write = [&](auto* __restrict out) {
    for (int k = 0; k < selection.count; ++k) out[k] = begin + selection.positions[k];
  };
  item_size == 8 ? write(static_cast<int64_t*>(output)) : write(static_cast<std::int32_t*>(output));
}

void count_before(const Selection& selection, int64_t begin, const int64_t* offsets, int64_t count, int64_t kept,
                  int64_t* output) {
#pragma GCC unroll 4
  for (int64_t k = 0; k < count; ++k) {
    const auto position = static_cast<uint64_t>(offsets[k] - begin);
    const unsigned earlier = selection.masks[position / 8] & ((1U << position % 8) - 1);
    output[k] = kept + selection.before[position / 8] + kBits.counts[earlier];
  }
}

void find_slots(const serrate_histogram_args& args, int type, const Run& run, int64_t* slots) {
  const std::size_t count = (static_cast<std::size_t>(run.count) + kBlock - 1) / kBlock * kBlock;
  const int64_t none = args.bins + 2;
  if (type == SERRATE_FLOAT32) {
    find_uniform_slots(args, static_cast<const float*>(run.values), count, slots);
  } else if (type == SERRATE_FLOAT64) {
    find_uniform_slots(args, static_cast<const double*>(run.values), count, slots);
  } else {
    const auto* given = static_cast<const uint64_t*>(run.values);
    SERRATE_INDEPENDENT
    for (std::size_t i = 0; i < count; ++i) slots[i] = static_cast<int64_t>(smaller<uint64_t>(given[i], none));
  }
  const std::uint8_t* present = run.present;
  if (present == nullptr) return;
  SERRATE_INDEPENDENT
  for (std::size_t i = 0; i < count; ++i) slots[i] = none + ((slots[i] - none) & -int64_t{present[i]});
}

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
