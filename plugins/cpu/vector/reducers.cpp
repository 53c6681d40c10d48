// Reductions within a tile.
//
// Short lists go side by side, one to a lane: a vector is loaded from each, the square is transposed, and each of its
// rows then holds the next item of every list. That keeps the left-to-right order, with one unpredictable branch for a
// whole group of lists. Long lists are vectorised along their length.
#include <serrate/sdk/fold.hpp>

#include "variant.hpp"

namespace serrate::cpu::SERRATE_SDK_TARGET {
namespace {

template <int Distance, class V, int... Lane>
SERRATE_FN void transpose(V* rows, std::integer_sequence<int, Lane...> lanes) {
  constexpr int kCount = sizeof...(Lane);
#pragma GCC unroll 8
  for (int row = 0; row < kCount; ++row) {
    if ((row & Distance) != 0) continue;
    const V a = rows[row];
    const V b = rows[row + Distance];
    rows[row] = __builtin_shufflevector(a, b, ((Lane & Distance) != 0 ? kCount + Lane - Distance : Lane)...);
    rows[row + Distance] = __builtin_shufflevector(a, b, ((Lane & Distance) != 0 ? kCount + Lane : Lane + Distance)...);
  }
  if constexpr (Distance > 1) transpose<Distance / 2>(rows, lanes);
}

// A long list is read faster than the processor's own prefetching brings it.
constexpr int kAhead = 4096;

template <int Bytes, int Ahead = kAhead>
SERRATE_FN void prefetch_after(const void* items) {
  for (int line = 0; line < Bytes; line += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(items) + Ahead + line));
  }
}

SERRATE_FN std::size_t whole_blocks(int count) {
  return (static_cast<std::size_t>(count) + kBlock - 1) / kBlock * kBlock;
}

// The first lane in which a comparison held.
template <class Mask>
SERRATE_FN int first_lane(Mask mask) {
#if defined(__AVX2__)
  return __builtin_ctz(_mm256_movemask_epi8(reinterpret_cast<__m256i>(mask))) / sizeof(mask[0]);
#else
  int lane = 0;
  while (mask[lane] == 0) ++lane;
  return lane;
#endif
}

// A rule has a State for a vector of lists, and finishes with that or with one list's items.
template <class Fold>
struct Folding {
  using T = typename Fold::Value;
  using Output = T;
  static constexpr int64_t kLongestInLane = sdk::kShortList;

  const T* values;

  explicit Folding(const Run& run) : values(static_cast<const T*>(run.values)) {
    if (run.present == nullptr) return;
    auto* __restrict masked = static_cast<T*>(run.scratch);
    const T* given = values;
    const std::uint8_t* present = run.present;
    const std::size_t count = whole_blocks(run.count);
    SERRATE_INDEPENDENT
    for (std::size_t i = 0; i < count; ++i) {
      const T value = given[i];
      masked[i] = present[i] != 0 ? value : Fold::identity();
    }
    values = masked;
  }

  static SERRATE_FN Vector<T> combine(Vector<T> a, Vector<T> b) {
    return std::is_same_v<Fold, sdk::Sum<T>> ? a + b : a * b;
  }

  struct State {
    Vector<T> total = splat(Fold::identity());

    SERRATE_FN void add(Vector<T> row, Vector<Signed<T>> rank, Vector<Signed<T>> lengths) {
      total = combine(total, rank < lengths ? row : splat(Fold::identity()));
    }
  };

  SERRATE_FN bool finish(const State& state, Vector<Signed<T>> /*lengths*/, T* output) const {
    if constexpr (sdk::kIsFloat<T>) {
      store(output, state.total == state.total ? state.total : splat(sdk::canonical_nan<T>()));  // NOLINT
    } else {
      store(output, state.total);
    }
    return true;
  }

  // The lanes of one chunk.
  struct Lanes {
    static constexpr int kVectors = sdk::kFoldLanes / kLanes<T>;
    Vector<T> vectors[kVectors];

    SERRATE_FN Lanes() {
#pragma GCC unroll 16
      for (Vector<T>& vector : vectors) vector = splat(Fold::identity());
    }

    template <int Ahead = kAhead>
    SERRATE_FN void add_row(const T* row) {
      prefetch_after<sdk::kFoldLanes * sizeof(T), Ahead>(row);
#pragma GCC unroll 16
      for (int k = 0; k < kVectors; ++k) vectors[k] = combine(vectors[k], load(row + k * kLanes<T>));
    }

    SERRATE_FN T total() {
      for (int step = kVectors / 2; step > 0; step /= 2) {
        for (int k = 0; k < step; ++k) vectors[k] = combine(vectors[k], vectors[k + step]);
      }
      T last[kLanes<T>];
      store(last, vectors[0]);
      for (int step = kLanes<T> / 2; step > 0; step /= 2) {
        for (int k = 0; k < step; ++k) last[k] = Fold::combine(last[k], last[k + step]);
      }
      return last[0];
    }
  };

  static SERRATE_FN T fold_chunk(const T* chunk, int64_t count) {
    Lanes lanes;
    int64_t done = 0;
    for (; done + sdk::kFoldLanes <= count; done += sdk::kFoldLanes) lanes.add_row(chunk + done);
    for (int k = 0; k < Lanes::kVectors && done < count; ++k, done += kLanes<T>) {
      const auto inside = lane_numbers<Signed<T>>() < static_cast<Signed<T>>(count - done);
      lanes.vectors[k] = combine(lanes.vectors[k], inside ? load(chunk + done) : splat(Fold::identity()));
    }
    return lanes.total();
  }

  using Tree = sdk::PairTree<Fold>;
  using ChunkTotals = T[kStreams][kLongestPiece / sdk::kFoldChunk];

  // Folds that many chunks from each start, side by side.
  static void fold_streams(const T* const* starts, int64_t chunks, ChunkTotals& totals) {
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      Lanes lanes[kStreams];
      for (int64_t row = 0; row < sdk::kFoldChunk; row += sdk::kFoldLanes) {
#pragma GCC unroll 4
        for (int k = 0; k < kStreams; ++k) {
          lanes[k].template add_row<kAhead / kStreams>(starts[k] + chunk * sdk::kFoldChunk + row);
        }
      }
#pragma GCC unroll 4
      for (int k = 0; k < kStreams; ++k) totals[k][chunk] = lanes[k].total();
    }
  }

  static SERRATE_FN Partial fold_rest(Tree& tree, const T* items, int64_t done, int64_t count) {
    for (; done < count; done += sdk::kFoldChunk) {
      tree.add(fold_chunk(items + done, smaller(sdk::kFoldChunk, count - done)));
    }
    return {sdk::to_word(tree.result()), 0};
  }

  static void pieces(const Run* runs, Partial* results) {
    const T* starts[kStreams];
    int64_t chunks = kLongestPiece;
    for (int k = 0; k < kStreams; ++k) {
      starts[k] = static_cast<const T*>(runs[k].values);
      chunks = smaller(chunks, runs[k].count / sdk::kFoldChunk);
    }
    ChunkTotals totals;
    fold_streams(starts, chunks, totals);
    for (int k = 0; k < kStreams; ++k) {
      Tree tree;
      for (int64_t chunk = 0; chunk < chunks; ++chunk) tree.add(totals[k][chunk]);
      results[k] = fold_rest(tree, starts[k], chunks * sdk::kFoldChunk, runs[k].count);
      results[k].word = sdk::to_word(sdk::settle(sdk::from_word<T>(results[k].word)));
    }
  }

  Partial along(int64_t start, int64_t count) const {
    Tree tree;
    if (count != kLongestPiece) return fold_rest(tree, values + start, 0, count);
    constexpr int64_t kPart = kLongestPiece / kStreams;
    const T* starts[kStreams];
    for (int k = 0; k < kStreams; ++k) starts[k] = values + start + k * kPart;
    ChunkTotals totals;
    fold_streams(starts, kPart / sdk::kFoldChunk, totals);
    for (const auto& stream : totals) {
      for (int64_t chunk = 0; chunk < kPart / sdk::kFoldChunk; ++chunk) tree.add(stream[chunk]);
    }
    return {sdk::to_word(tree.result()), 0};
  }

  static void across(const Run& run, void* results, std::int32_t* /*steps*/, std::int32_t step) {
    const T* items = Folding(run).values;
    auto* totals = static_cast<T*>(results);
    const int count = run.count;
    SERRATE_INDEPENDENT
    for (int i = 0; i < count; ++i) {
      totals[i] = sdk::settle(Fold::combine(step == 0 ? Fold::identity() : totals[i], items[i]));
    }
  }

  T alone(int64_t start, int64_t count) const {
    if (count > sdk::kShortList) return sdk::settle(sdk::from_word<T>(along(start, count).word));
    T total = Fold::identity();
    for (int64_t i = start; i < start + count; ++i) total = Fold::combine(total, values[i]);
    return sdk::settle(total);
  }
};

// An item wins only by strictly beating the far end of its type, which stands in for the absent ones. If nothing wins,
// the answer is the first far end or NaN that is present, and only then are the items looked at one by one.
template <class Value, bool Largest, bool GivesRank>
struct Extremum {
  using T = Value;
  using Output = std::conditional_t<GivesRank, int64_t, T>;
  using Best = sdk::Extreme<T, Largest>;
  using Ranks = Vector<Signed<T>>;
  // Beyond this, the other lanes would mostly be waiting.
  static constexpr int64_t kLongestInLane = 128;

  const T* values;
  const std::uint8_t* present;
  bool may_tie_far_end = true;

  template <class V>
  static SERRATE_FN auto ahead(V a, V b) {
    return Largest ? a > b : a < b;
  }

  explicit Extremum(const Run& run) : values(static_cast<const T*>(run.values)), present(run.present) {
    if (present == nullptr) return;
    auto* __restrict masked = static_cast<T*>(run.scratch);
    const T* given = values;
    const std::uint8_t* flags = present;
    const std::size_t count = whole_blocks(run.count);
    Signed<T> tied = 0;
    SERRATE_INDEPENDENT
    for (std::size_t i = 0; i < count; ++i) {
      const T value = given[i];
      const Signed<T> flag = flags[i];
      masked[i] = flag != 0 ? value : Best::far_end();
      tied |= ahead(value, Best::far_end()) ? 0 : flag;
    }
    values = masked;
    may_tie_far_end = tied != 0;
  }

  struct State {
    Vector<T> value = splat(Best::far_end());
    Ranks rank = splat<Signed<T>>(-1);

    SERRATE_FN void add(Vector<T> row, Ranks row_rank, Ranks lengths) {
      const Vector<T> candidate = row_rank < lengths ? row : splat(Best::far_end());
      rank = ahead(candidate, value) ? row_rank : rank;
      value = ahead(candidate, value) ? candidate : value;
    }
  };

  SERRATE_FN bool finish(const State& state, Ranks lengths, Output* output) const {
    if constexpr (GivesRank) {
      for (int lane = 0; lane < kLanes<T>; ++lane) output[lane] = state.rank[lane];
    } else {
      store(output, state.value);
    }
    return !may_tie_far_end || !any((state.value == Best::far_end()) & (lengths > 0));
  }

  static SERRATE_FN Vector<T> better(Vector<T> candidate, Vector<T> best) {
    return ahead(candidate, best) ? candidate : best;
  }

  template <int Distance, int... Lane>
  static SERRATE_FN T best_lane(Vector<T> row, std::integer_sequence<int, Lane...> lanes) {
    if constexpr (Distance == 0) {
      return row[0];
    } else {
      return best_lane<Distance / 2>(better(__builtin_shufflevector(row, row, (Lane ^ Distance)...), row), lanes);
    }
  }

  // Equal to the best item, or the far end if none beats that.
  static SERRATE_FN T best_value(const T* items, int64_t count) {
    // Several vectors hide the latency of each other's comparisons.
    constexpr int kVectors = 4;
    const Vector<T> none = splat(Best::far_end());
    Vector<T> best[kVectors] = {none, none, none, none};
    int64_t done = 0;
    for (; done + kVectors * kLanes<T> <= count; done += kVectors * kLanes<T>) {
      prefetch_after<kVectors * kVectorBytes>(items + done);
#pragma GCC unroll 4
      for (int k = 0; k < kVectors; ++k) best[k] = better(load(items + done + k * kLanes<T>), best[k]);
    }
#pragma GCC unroll 4
    for (int k = 0; k < kVectors; ++k) {
      const int64_t first = smaller(done + k * kLanes<T>, count);
      const auto inside = lane_numbers<Signed<T>>() < static_cast<Signed<T>>(count - first);
      best[k] = better(inside ? load(items + first) : none, best[k]);
    }
    return best_lane<kLanes<T> / 2>(better(better(best[0], best[1]), better(best[2], best[3])),
                                    std::make_integer_sequence<int, kLanes<T>>{});
  }

  // Without GivesRank, the rank only says whether an item is present.
  Partial along(int64_t start, int64_t count) const {
    // The stretch with the best item is read twice, so it should be short.
    constexpr int64_t kStretch = GivesRank ? 1024 : kLongestPiece;
    const T* items = values + start;
    T value = Best::far_end();
    int64_t rank = -1;
    for (int64_t done = 0; done < count; done += kStretch) {
      const T candidate = best_value(items + done, smaller(kStretch, count - done));
      rank = ahead(candidate, value) ? done : rank;
      value = ahead(candidate, value) ? candidate : value;
    }
    if (rank < 0) {
      Best best;
      for (int64_t i = 0; may_tie_far_end && i < count; ++i) {
        if (present == nullptr || present[start + i] != 0) best.merge(items[i], i);
      }
      return {sdk::to_word(best.value), best.rank};
    }
    // Only zeros can be equal and have other bits.
    if (!GivesRank && !(sdk::kIsFloat<T> && value == 0)) return {sdk::to_word(value), 0};
    while (!any(load(items + rank) == value)) rank += kLanes<T>;
    rank += first_lane(load(items + rank) == value);
    return {sdk::to_word(items[rank]), rank};
  }

  static void across(const Run& run, void* results, std::int32_t* steps, std::int32_t step) {
    const auto* items = static_cast<const T*>(run.values);
    const std::uint8_t* flags = run.present;
    auto* best = static_cast<T*>(results);
    const int count = run.count;
    for (int i = 0; step == 0 && i < count; ++i) {
      best[i] = Best::far_end();
      steps[i] = -1;
    }
    SERRATE_INDEPENDENT
    for (int i = 0; i < count; ++i) {
      const T item = items[i];
      const T held = best[i];
      const std::int32_t since = steps[i];
      const bool wins = ((since < 0) | Best::beats(item, held)) & (flags == nullptr || flags[i] != 0);
      best[i] = wins ? item : held;
      steps[i] = wins ? step : since;
    }
  }

  Output alone(int64_t start, int64_t count) const {
    const Partial best = along(start, count);
    return sdk::from_word<Output>(GivesRank ? sdk::to_word(best.rank) : best.word);
  }
};

// Reduces one list to a lane. Returns false if some of them have to be done again alone.
template <class Rule, class T = typename Rule::T>
SERRATE_FN bool reduce_group(const Rule& rule, const int64_t* offsets, int64_t begin, typename Rule::Output* output) {
  using Ranks = Vector<Signed<T>>;
  constexpr int kCount = kLanes<T>;
  using Wide = Vector<int64_t, kCount>;
  Wide starts, stops;
  __builtin_memcpy(&starts, offsets, sizeof starts);
  __builtin_memcpy(&stops, offsets + 1, sizeof stops);
  const Ranks lengths = __builtin_convertvector(stops - starts, Ranks);
  if (any(lengths > static_cast<Signed<T>>(Rule::kLongestInLane))) return false;

  typename Rule::State state;
  Ranks rank{};
  const int64_t last = offsets[kCount] - begin;
  int64_t shift = -begin;
  do {
    Vector<T> rows[kCount];
#pragma GCC unroll 8
    for (int lane = 0; lane < kCount; ++lane) rows[lane] = load(rule.values + smaller(offsets[lane] + shift, last));
    transpose<kCount / 2>(rows, std::make_integer_sequence<int, kCount>{});
#pragma GCC unroll 8
    for (int row = 0; row < kCount; ++row, rank += 1) state.add(rows[row], rank, lengths);
    shift += kCount;
  } while (any(rank < lengths));
  return rule.finish(state, lengths, output);
}

template <class Rule>
void reduce_lists(const Run& run, const int64_t* offsets, int64_t count, void* output) {
  constexpr int kCount = kLanes<typename Rule::T>;
  const Rule rule(run);
  auto* out = static_cast<typename Rule::Output*>(output);
  const int64_t begin = offsets[0];
  for (int64_t next = 0; next < count; next += kCount) {
    // The last group overlaps the one before it.
    const int64_t first = larger<int64_t>(smaller(next, count - kCount), 0);
    if (count >= kCount && reduce_group(rule, offsets + first, begin, out + first)) continue;
    for (int64_t list = first; list < smaller(next + kCount, count); ++list) {
      out[list] = rule.alone(offsets[list] - begin, offsets[list + 1] - offsets[list]);
    }
  }
}

template <class Rule>
Partial reduce_piece(const Run& run) {
  return Rule(run).along(0, run.count);
}

// Integer sums have no order to keep, so they are differences of one running total.
void sum_integer_lists(const Run& run, const int64_t* offsets, int64_t count, void* output) {
  const Folding<sdk::Sum<uint64_t>> rule(run);
  uint64_t totals[kLargestTile + kBlock + 1];
  uint64_t total = totals[0] = 0;
  const std::size_t item_count = whole_blocks(run.count);
#pragma GCC unroll 8
  for (std::size_t i = 0; i < item_count; ++i) totals[i + 1] = total += rule.values[i];
  auto* __restrict out = static_cast<uint64_t*>(output);
  const int64_t begin = offsets[0];
  uint64_t before = 0;
#pragma GCC unroll 4
  for (int64_t list = 0; list < count; ++list) {
    const uint64_t after = totals[offsets[list + 1] - begin];
    out[list] = after - before;
    before = after;
  }
}

template <class Rule>
constexpr Reducer kReducer = {reduce_lists<Rule>, reduce_piece<Rule>, Rule::across};

template <class Fold>
constexpr Reducer kFolder = {reduce_lists<Folding<Fold>>, reduce_piece<Folding<Fold>>, Folding<Fold>::across,
                             Folding<Fold>::pieces};

template <class T>
Reducer choose_for_type(int reducer) {
  using Wrapping = sdk::Wrapping<T>;
  switch (reducer) {
    case SERRATE_REDUCE_SUM:
      if constexpr (sdk::kIsFloat<T>) {
        return kFolder<sdk::Sum<T>>;
      } else {
        Reducer sum = kFolder<sdk::Sum<Wrapping>>;
        sum.lists = sum_integer_lists;
        return sum;
      }
    case SERRATE_REDUCE_PRODUCT:
      return kFolder<sdk::Product<Wrapping>>;
    case SERRATE_REDUCE_MIN:
      return kReducer<Extremum<T, false, false>>;
    case SERRATE_REDUCE_MAX:
      return kReducer<Extremum<T, true, false>>;
    case SERRATE_REDUCE_ARGMIN:
      return kReducer<Extremum<T, false, true>>;
    default:
      return kReducer<Extremum<T, true, true>>;
  }
}

}  // namespace

Reducer choose_reducer(int reducer, int type) {
  if (type == SERRATE_INT64) return choose_for_type<int64_t>(reducer);
  if (type == SERRATE_UINT64) return choose_for_type<uint64_t>(reducer);
  return type == SERRATE_FLOAT32 ? choose_for_type<float>(reducer) : choose_for_type<double>(reducer);
}

}  // namespace serrate::cpu::SERRATE_SDK_TARGET
