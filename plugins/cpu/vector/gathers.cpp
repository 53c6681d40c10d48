// The steps for GATHER.
//
// An index is checked once for all the gathers that share it. The indexes of combinations and broadcasts stay close
// together, so a vector of them usually falls in a window of two vectors: loading that and permuting it is several
// times faster than fetching each item.
#include "variant.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {
namespace {

template <int Dtype, class Stored, class Value>
SERRATE_FN void fetch_checked(Value* __restrict out, const int64_t* index, std::size_t count, const Step& step) {
  static constexpr Stored kZero = 0;
  const auto* data = static_cast<const Stored*>(step.data);
  const auto length = static_cast<uint64_t>(step.length);
  // Choosing the address by arithmetic keeps the compiler from branching.
  const auto zero = reinterpret_cast<std::uintptr_t>(&kZero);
  const std::uintptr_t distance = reinterpret_cast<std::uintptr_t>(data) - zero;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) {
    const auto at = static_cast<uint64_t>(index[i]);
    const std::uintptr_t address = zero + ((distance + at * sizeof(Stored)) & -std::uintptr_t{at < length});
    out[i] = sdk::widen<Dtype, Value>(*reinterpret_cast<const Stored*>(address));
  }
}

// Most indexes climb, so the next tile will read about this far beyond this one. Each step reads in a short burst,
// which the processor's own prefetching does not follow.
SERRATE_FN int64_t climb(const int64_t* index, std::size_t count) { return index[count - 1] - index[0]; }

SERRATE_FN void prefetch(const void* data, int64_t byte) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(data) + byte));
}

template <int Dtype, class Stored, class Value>
SERRATE_FN void fetch_inside(Value* __restrict out, const int64_t* index, std::size_t count, const Step& step) {
  const auto* data = static_cast<const Stored*>(step.data);
  const int64_t ahead = climb(index, count);
  for (std::size_t i = 0; i < count; i += 8) {
    prefetch(data, (index[i] + ahead) * int64_t{sizeof(Stored)});
    prefetch(data, (index[i + 4] + ahead) * int64_t{sizeof(Stored)});
    for (std::size_t k = i; k < i + 8; ++k) out[k] = sdk::widen<Dtype, Value>(data[index[k]]);
  }
}

template <int Dtype, class Stored, class Value>
void gather(const Step& step, Frame& frame) {
  auto* out = items<Value>(frame, step.out);
  const auto* index = items<const int64_t>(frame, step.in[0]);
  const std::size_t count = static_cast<std::size_t>(frame.blocks) * kBlock;
  if (items<const Located>(frame, step.in[1])->inside) {
    fetch_inside<Dtype, Stored>(out, index, count, step);
  } else {
    fetch_checked<Dtype, Stored>(out, index, count, step);
  }
}

#if defined(__AVX2__)

#if defined(__AVX512F__)
constexpr int kGroup = 16;
#else
constexpr int kGroup = 8;
#endif
constexpr int kWindow = 2 * kGroup;
using Lanes = Vector<std::uint32_t, kGroup>;

SERRATE_FN Lanes permute_window(const void* window, const std::int32_t* lane) {
  const auto* words = static_cast<const float*>(window);
#if defined(__AVX512F__)
  return reinterpret_cast<Lanes>(
      _mm512_permutex2var_ps(_mm512_loadu_ps(words), _mm512_loadu_si512(lane), _mm512_loadu_ps(words + kGroup)));
#else
  const __m256i lanes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(lane));
  const __m256 low = _mm256_permutevar8x32_ps(_mm256_loadu_ps(words), lanes);
  const __m256 high = _mm256_permutevar8x32_ps(_mm256_loadu_ps(words + kGroup), lanes);
  return reinterpret_cast<Lanes>(_mm256_blendv_ps(low, high, _mm256_castsi256_ps(_mm256_slli_epi32(lanes, 28))));
#endif
}

// A window of 64-bit items is four vectors. AVX2 would need more permutations for that than loads for the items.
template <class Stored>
constexpr bool kHasWindows = sizeof(Stored) == 4 || (sizeof(Stored) == 8 && kGroup == 16);

template <class Stored, class Value>
SERRATE_FN void fetch_window(Value* out, const Stored* window, const std::int32_t* lane) {
  if constexpr (sizeof(Value) == 4) {
    store(out, permute_window(window, lane));
  } else if constexpr (sizeof(Stored) == 4) {
    Stored narrow[kGroup];
    store(narrow, permute_window(window, lane));
    for (int k = 0; k < kGroup; ++k) out[k] = narrow[k];
  } else {
#if defined(__AVX512F__)
    const auto part = [window](int k) { return _mm512_loadu_si512(window + 8 * k); };
    for (int half = 0; half < kGroup; half += 8) {
      const __m256i narrow = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(lane + half));
      const auto lanes = reinterpret_cast<__m512i>(
          __builtin_convertvector(reinterpret_cast<Vector<std::uint32_t, 8>>(narrow), Vector<uint64_t, 8>));
      const __m512i low = _mm512_permutex2var_epi64(part(0), lanes, part(1));
      const __m512i high = _mm512_permutex2var_epi64(part(2), lanes, part(3));
      store(out + half, _mm512_mask_blend_epi64(_mm256_test_epi32_mask(narrow, _mm256_set1_epi32(kGroup)), low, high));
    }
#endif
  }
}

SERRATE_FN bool leaves_window(Lanes lanes) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(reinterpret_cast<__m512i>(lanes), _mm512_set1_epi32(-kWindow)) != 0;
#else
  return _mm256_testz_si256(reinterpret_cast<__m256i>(lanes), _mm256_set1_epi32(-kWindow)) == 0;
#endif
}

template <int... Lane>
SERRATE_FN Lanes low_halves(const int64_t* index, std::integer_sequence<int, Lane...> /*lanes*/) {
  const auto* halves = reinterpret_cast<const std::uint32_t*>(index);
  const Lanes a = load<std::uint32_t, kGroup>(halves);
  const Lanes b = load<std::uint32_t, kGroup>(halves + kGroup);
#if defined(__AVX512F__)
  return __builtin_shufflevector(a, b, (2 * Lane)...);
#else
  // The high halves are zero, so they can take the other vector's items and leave one permutation to do.
  const Lanes mixed = a | reinterpret_cast<Lanes>(reinterpret_cast<Vector<uint64_t>>(b) << 32);
  return __builtin_shufflevector(mixed, mixed, (2 * Lane % kGroup + 2 * Lane / kGroup)...);
#endif
}

// Leaves the least of all lanes in each.
template <int Distance, int... Lane>
SERRATE_FN Lanes least(Lanes lanes, std::integer_sequence<int, Lane...> sequence) {
  if constexpr (Distance == 0) {
    return lanes;
  } else {
    return least<Distance / 2>(smaller(lanes, __builtin_shufflevector(lanes, lanes, (Lane ^ Distance)...)), sequence);
  }
}

template <int Dtype, class Stored, class Value>
void gather_by_windows(const Step& step, Frame& frame) {
  const Located& located = *items<const Located>(frame, step.in[1]);
  if (!located.windowed) return gather<Dtype, Stored, Value>(step, frame);
  auto* out = items<Value>(frame, step.out);
  const auto* data = static_cast<const Stored*>(step.data);
  const std::size_t groups = static_cast<std::size_t>(frame.blocks) * (kBlock / kGroup);
  const int64_t ahead = int64_t{located.base[groups - 1]} - located.base[0] + kWindow;
#pragma GCC unroll 4
  for (std::size_t group = 0; group < groups; ++group) {
    const int64_t base = located.base[group];
    for (int64_t byte = 0; byte < int64_t{kGroup * sizeof(Stored)}; byte += 64) {
      prefetch(data, (base + ahead) * int64_t{sizeof(Stored)} + byte);
    }
    fetch_window(out + group * kGroup, data + base, located.lane + group * kGroup);
  }
  const auto* index = items<const int64_t>(frame, step.in[0]);
  for (std::size_t word = 0; 64 * word < groups; ++word) {
    for (uint64_t bits = located.wide[word]; bits != 0; bits &= bits - 1) {
      const std::size_t first = (64 * word + __builtin_ctzll(bits)) * kGroup;
      fetch_inside<Dtype, Stored>(out + first, index + first, kGroup, step);
    }
  }
}

// `Climbs` says that no index is below the one before it.
template <bool Climbs>
SERRATE_FN void place_windows(const Step& step, Frame& frame) {
  Located& located = *items<Located>(frame, step.out);
  const auto* index = items<const int64_t>(frame, step.in[0]);
  const int groups = frame.blocks * (kBlock / kGroup);
  if (!located.inside || step.length < kWindow || step.length > INT32_MAX) return;
  if (climb(index, groups * kGroup) > groups * kWindow) return;
  constexpr auto kSequence = std::make_integer_sequence<int, kGroup>{};
  const int64_t last_base = step.length - kWindow;
  const Lanes last_bases = splat(static_cast<std::uint32_t>(last_base), kSequence);
  int wide_count = 0;
  for (int first = 0; first < groups; first += 64) {
    uint64_t wide = 0;
    for (int group = smaller(first + 64, groups) - 1; group >= first; --group) {
      const Lanes at = low_halves(index + group * kGroup, kSequence);
      const Lanes lowest = Climbs ? splat(static_cast<std::uint32_t>(index[group * kGroup]), kSequence)
                                  : least<kGroup / 2>(at, kSequence);
      const Lanes base = smaller(lowest, last_bases);
      store(located.lane + group * kGroup, at - base);
      located.base[group] = static_cast<std::int32_t>(base[0]);
      wide = 2 * wide + (leaves_window(at - base) ? 1 : 0);
    }
    located.wide[first / 64] = wide;
    wide_count += __builtin_popcountll(wide);
  }
  located.windowed = 3 * wide_count < groups;
}

template <int Dtype, class Stored, class Value>
constexpr Gatherer gatherer() {
  if constexpr (kHasWindows<Stored>) return {gather_by_windows<Dtype, Stored, Value>, true};
  return {gather<Dtype, Stored, Value>, false};
}

#else

template <bool Climbs>
SERRATE_FN void place_windows(const Step& /*step*/, Frame& /*frame*/) {}

template <int Dtype, class Stored, class Value>
constexpr Gatherer gatherer() {
  return {gather<Dtype, Stored, Value>, false};
}

#endif

}  // namespace

void check_bounds(const Step& step, Frame& frame) {
  const auto* index = items<const uint64_t>(frame, step.in[0]);
  const auto last = static_cast<uint64_t>(step.length - 1);
  uint64_t signs = 0;
  const std::size_t count = static_cast<std::size_t>(frame.blocks) * kBlock;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) signs |= index[i] | (last - index[i]);
  Located& located = *items<Located>(frame, step.out);
  located.inside = signs >> 63 == 0;
  located.windowed = false;
}

void check_list_bounds(const Step& step, Frame& frame) {
  Located& located = *items<Located>(frame, step.out);
  located.inside = frame.last_list < step.length;
  located.windowed = false;
}

void find_windows(const Step& step, Frame& frame) {
  check_bounds(step, frame);
  place_windows<false>(step, frame);
}

void find_list_windows(const Step& step, Frame& frame) {
  check_list_bounds(step, frame);
  place_windows<true>(step, frame);
}

Gatherer choose_gather(int dtype) {
#define SERRATE_ENTRY(DTYPE, Stored, Value) gatherer<DTYPE, Stored, Value>(),
  static constexpr Gatherer kGatherers[] = {SERRATE_DTYPES(SERRATE_ENTRY)};
#undef SERRATE_ENTRY
  return kGatherers[dtype];
}

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
