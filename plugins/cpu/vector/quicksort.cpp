// A quicksort that partitions a vector at a time, and ends in a bitonic network that stays in registers.
#include "variant.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {
namespace {

// Long lists fill the widest vectors. The network takes half of the registers.
#if defined(__AVX512F__)
constexpr int kRowBytes = 64;
constexpr int kMostRows = 16;
#else
constexpr int kRowBytes = kVectorBytes;
constexpr int kMostRows = 8;
#endif
// As with kLoadsAhead: where each row is stored depends on the rows before it.
constexpr int kRowsAhead = 4;
// Samples that fail so often are not trusted again, and halving the range of values bounds the rest of the work.
constexpr int kMostSampledLevels = 48;

template <class Word>
constexpr int kWidth = kRowBytes / sizeof(Word);
template <class Word>
using Row = Vector<Word, kWidth<Word>>;
template <class Word>
constexpr auto kLargest = static_cast<Word>(~std::make_unsigned_t<Word>{0} >> 1);

// Orders each pair of lanes whose numbers differ in the bits of Partner.
template <int Partner, class V, int... Lane>
SERRATE_FN V exchange_lanes(V row, std::integer_sequence<int, Lane...> /*lanes*/) {
  const V other = __builtin_shufflevector(row, row, (Lane ^ Partner)...);
  const V low = row < other ? row : other;
  const V high = row < other ? other : row;
  return __builtin_shufflevector(low, high, (Lane < (Lane ^ Partner) ? Lane : Lane + int{sizeof...(Lane)})...);
}

template <class V, int... Lane>
SERRATE_FN V reversed(V row, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(row, row, (int{sizeof...(Lane)} - 1 - Lane)...);
}

// The same for the words of all rows. Partner is one bit, or all bits from some bit down.
template <class Word, int Rows, int Partner>
SERRATE_FN void exchange(Row<Word>* rows) {
  constexpr auto kEachLane = std::make_integer_sequence<int, kWidth<Word>>{};
  constexpr bool kMirrors = Partner % kWidth<Word> != 0;
#pragma GCC unroll 16
  for (int k = 0; k < Rows; ++k) {
    if constexpr (Partner < kWidth<Word>) {
      rows[k] = exchange_lanes<Partner>(rows[k], kEachLane);
    } else if (const int other = k ^ Partner / kWidth<Word>; k < other) {
      const Row<Word> a = rows[k];
      const Row<Word> b = kMirrors ? reversed(rows[other], kEachLane) : rows[other];
      // The upper rows may stay reversed: all of them are, and each is bitonic either way.
      rows[k] = a < b ? a : b;
      rows[other] = a < b ? b : a;
    }
  }
}

// Merges sorted runs in pairs, into runs of Run words and then longer ones.
template <class Word, int Rows, int Run = 2, int Distance = Run / 2>
SERRATE_FN void merge_runs(Row<Word>* rows) {
  exchange<Word, Rows, Distance == Run / 2 ? Run - 1 : Distance>(rows);
  if constexpr (Distance > 1) {
    merge_runs<Word, Rows, Run, Distance / 2>(rows);
  } else if constexpr (Run < Rows * kWidth<Word>) {
    merge_runs<Word, Rows, 2 * Run>(rows);
  }
}

template <class Word, int Rows = kMostRows>
void sort_few(const Word* from, Word* to, int64_t count) {
  if constexpr (Rows > 1) {
    if (count <= Rows / 2 * kWidth<Word>) return sort_few<Word, Rows / 2>(from, to, count);
  }
  Word padded[Rows * kWidth<Word>];
  for (Word& word : padded) word = kLargest<Word>;
  __builtin_memcpy(padded, from, count * sizeof(Word));
  Row<Word> rows[Rows];
#pragma GCC unroll 16
  for (int k = 0; k < Rows; ++k) rows[k] = load<Word, kWidth<Word>>(padded + k * kWidth<Word>);
  merge_runs<Word, Rows>(rows);
#pragma GCC unroll 16
  for (int k = 0; k < Rows; ++k) store(padded + k * kWidth<Word>, rows[k]);
  __builtin_memcpy(to, padded, count * sizeof(Word));
}

// Fills an array from both ends: with the words up to a pivot, and with those above it.
template <class Word>
struct Sides {
  Word* low;
  Word* high;

  SERRATE_FN void add(Word word, Word pivot) {
    *low = high[-1] = word;
    low += word <= pivot;
    high -= word > pivot;
  }

  // May overwrite a row's worth beyond each end.
  SERRATE_FN void add(Row<Word> row, Word pivot);
};

#if defined(__AVX2__)
// For each mask of eight lanes, those that it leaves clear and then the others.
struct Partitions {
  std::uint8_t lanes[256][8] = {};

  constexpr Partitions() {
    for (int mask = 0; mask < 256; ++mask) {
      for (int next = 0, turn = 0; turn < 16; ++turn) {
        if ((mask >> turn % 8 & 1) == turn / 8) lanes[mask][next++] = turn % 8;
      }
    }
  }
};

constexpr Partitions kPartitions;

#endif

#if defined(__AVX512F__)
template <class Word>
SERRATE_FN void Sides<Word>::add(Row<Word> row, Word pivot) {
  const auto words = reinterpret_cast<__m512i>(row);
  int64_t above = 0;
  if constexpr (sizeof(Word) == 4) {
    const __mmask16 mask = _mm512_cmpgt_epi32_mask(words, _mm512_set1_epi32(pivot));
    above = __builtin_popcount(mask);
    const auto large = reinterpret_cast<Row<Word>>(_mm512_mask_compress_epi32(words, mask, words));
    const auto last = reinterpret_cast<__m512i>(reversed(large, std::make_integer_sequence<int, kWidth<Word>>{}));
    const __m512i ordered = _mm512_mask_compress_epi32(last, _knot_mask16(mask), words);
    store(low, ordered);
    store(high - kWidth<Word>, ordered);
  } else {
    const unsigned mask = _mm512_cmpgt_epi64_mask(words, _mm512_set1_epi64(pivot));
    above = __builtin_popcount(mask);
    const __m512i lanes = _mm512_maskz_cvtepu8_epi64(0xff, _mm_loadu_si64(kPartitions.lanes[mask]));
    const __m512i ordered = _mm512_maskz_permutexvar_epi64(0xff, lanes, words);
    store(low, ordered);
    store(high - kWidth<Word>, ordered);
  }
  low += kWidth<Word> - above;
  high -= above;
}
#elif defined(__AVX2__)
template <class Word>
SERRATE_FN void Sides<Word>::add(Row<Word> row, Word pivot) {
  const int mask = _mm256_movemask_ps(reinterpret_cast<__m256>(row > pivot));
  const __m256i lanes = _mm256_cvtepu8_epi32(_mm_loadu_si64(kPartitions.lanes[mask]));
  const __m256i ordered = _mm256_permutevar8x32_epi32(reinterpret_cast<__m256i>(row), lanes);
  const auto above = __builtin_popcount(mask) / (sizeof(Word) / 4);
  store(low, ordered);
  store(high - kWidth<Word>, ordered);
  low += kWidth<Word> - above;
  high -= above;
}
#else
template <class Word>
SERRATE_FN void Sides<Word>::add(Row<Word> row, Word pivot) {
#pragma GCC unroll 4
  for (int lane = 0; lane < kWidth<Word>; ++lane) add(static_cast<Word>(row[lane]), pivot);
}
#endif

// Returns how many words are at most the pivot.
template <class Word>
int64_t partition(const Word* from, Word* to, int64_t count, Word pivot) {
  constexpr int kStep = kWidth<Word>;
  Sides<Word> sides{to, to + count};
  // The odd words go first, so that the gap between the sides is always whole rows and no store crosses it.
  int64_t i = 0;
  for (; i < count % kStep; ++i) sides.add(from[i], pivot);
  for (; i + kRowsAhead * kStep <= count; i += kRowsAhead * kStep) {
    Row<Word> rows[kRowsAhead];
#pragma GCC unroll 4
    for (int k = 0; k < kRowsAhead; ++k) rows[k] = load<Word, kStep>(from + i + k * kStep);
#pragma GCC unroll 4
    for (const Row<Word>& row : rows) sides.add(row, pivot);
  }
  for (; i < count; i += kStep) sides.add(load<Word, kStep>(from + i), pivot);
  return sides.low - to;
}

template <class Word>
Word median_of_sample(const Word* words, int64_t count) {
  const int64_t stride = count / kWidth<Word>;
  Row<Word> sample;
#pragma GCC unroll 16
  for (int lane = 0; lane < kWidth<Word>; ++lane) sample[lane] = words[lane * stride + stride / 2];
  merge_runs<Word, 1>(&sample);
  return sample[(kWidth<Word> - 1) / 2];
}

// The words, which lie from `least` to `most`, end in `sorted`. That is one of the other two arrays.
template <class Word>
void sort_into(Word* sorted, Word* words, Word* spare, int64_t count, Word least, Word most, int level) {
  if (least == most) {
    for (int64_t i = 0; i < count; ++i) sorted[i] = least;
    return;
  }
  if (count <= kMostRows * kWidth<Word>) return sort_few(words, sorted, count);
  const Word middle = (least >> 1) + (most >> 1);
  const Word guess = level < kMostSampledLevels ? median_of_sample(words, count) : larger(least, middle);
  // A pivot that is drawn twice so ends up alone in its range.
  const Word pivot = smaller<Word>(guess, most - 1);
  const int64_t low = partition(words, spare, count, pivot);
  sort_into<Word>(sorted, spare, words, low, least, pivot, level + 1);
  sort_into<Word>(sorted + low, spare + low, words + low, count - low, pivot + 1, most, level + 1);
}

template <class Word>
void sort_words(Word* words, Word* spare, int64_t count) {
  sort_into<Word>(words, words, spare, count, -kLargest<Word> - 1, kLargest<Word>, 0);
}

}  // namespace

void sort_narrow(std::int32_t* words, std::int32_t* spare, int64_t count) { sort_words(words, spare, count); }
void sort_wide(int64_t* words, int64_t* spare, int64_t count) { sort_words(words, spare, count); }

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
