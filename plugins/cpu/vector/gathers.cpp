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

SERRATE_FN void permute_window(float* out, const float* window, const std::int32_t* lane) {
#if defined(__AVX512F__)
  _mm512_storeu_ps(
      out, _mm512_permutex2var_ps(_mm512_loadu_ps(window), _mm512_loadu_si512(lane), _mm512_loadu_ps(window + kGroup)));
#else
  const __m256i lanes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(lane));
  const __m256 low = _mm256_permutevar8x32_ps(_mm256_loadu_ps(window), lanes);
  const __m256 high = _mm256_permutevar8x32_ps(_mm256_loadu_ps(window + kGroup), lanes);
  _mm256_storeu_ps(out, _mm256_blendv_ps(low, high, _mm256_castsi256_ps(_mm256_slli_epi32(lanes, 28))));
#endif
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

void gather_floats(const Step& step, Frame& frame) {
  const Located& located = *items<const Located>(frame, step.in[1]);
  if (!located.windowed) return gather<SERRATE_FLOAT32, float, float>(step, frame);
  auto* out = items<float>(frame, step.out);
  const auto* data = static_cast<const float*>(step.data);
  const std::size_t groups = static_cast<std::size_t>(frame.blocks) * (kBlock / kGroup);
  const int64_t ahead = int64_t{located.base[groups - 1]} - located.base[0] + kWindow;
#pragma GCC unroll 4
  for (std::size_t group = 0; group < groups; ++group) {
    prefetch(data, (located.base[group] + ahead) * int64_t{sizeof(float)});
    permute_window(out + group * kGroup, data + located.base[group], located.lane + group * kGroup);
  }
  const auto* index = items<const int64_t>(frame, step.in[0]);
  for (std::size_t word = 0; 64 * word < groups; ++word) {
    for (uint64_t bits = located.wide[word]; bits != 0; bits &= bits - 1) {
      const std::size_t first = (64 * word + __builtin_ctzll(bits)) * kGroup;
      fetch_inside<SERRATE_FLOAT32, float>(out + first, index + first, kGroup, step);
    }
  }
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
#if defined(__AVX2__)
  Located& located = *items<Located>(frame, step.out);
  if (!located.inside || step.length < kWindow || step.length > INT32_MAX) return;
  constexpr auto kSequence = std::make_integer_sequence<int, kGroup>{};
  const auto* index = items<const int64_t>(frame, step.in[0]);
  const Lanes last_base = splat(static_cast<std::uint32_t>(step.length - kWindow), kSequence);
  const int groups = frame.blocks * (kBlock / kGroup);
  int wide_count = 0;
  for (int first = 0; first < groups; first += 64) {
    uint64_t wide = 0;
    for (int group = smaller(first + 64, groups) - 1; group >= first; --group) {
      const Lanes at = low_halves(index + group * kGroup, kSequence);
      const Lanes base = smaller(least<kGroup / 2>(at, kSequence), last_base);
      store(located.lane + group * kGroup, at - base);
      located.base[group] = static_cast<std::int32_t>(base[0]);
      wide = 2 * wide + (leaves_window(at - base) ? 1 : 0);
    }
    located.wide[first / 64] = wide;
    wide_count += __builtin_popcountll(wide);
  }
  located.windowed = 3 * wide_count < groups;
#endif
}

StepFunction choose_gather(int dtype) {
#if defined(__AVX2__)
  if (dtype == SERRATE_FLOAT32) return gather_floats;
#endif
#define SERRATE_ENTRY(DTYPE, Stored, Value) gather<DTYPE, Stored, Value>,
  static constexpr StepFunction kSteps[] = {SERRATE_DTYPES(SERRATE_ENTRY)};
#undef SERRATE_ENTRY
  return kSteps[dtype];
}

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
