// Reductions. A work item takes whole short lists, or chunks of long ones, whose results then pair up level by level.
#include <serrate/sdk/fold.hpp>
#include <utility>

#include "columns.hpp"
#include "kernels.hpp"
#include "pieces.hpp"

namespace serrate::kokkos {
namespace {

// The short lists of one work item. On a host they usually fit in a chunk.
constexpr int64_t kListGroup = kOnHost ? 64 : 1;

template <class T>
struct Items {
  const T* values;
  const sdk::Bool* flags;
  int64_t first;

  KOKKOS_INLINE_FUNCTION T value(int64_t index) const { return values[index - first]; }
  KOKKOS_INLINE_FUNCTION bool present(int64_t index) const { return flags == nullptr || flags[index - first] != 0; }
};

// A rule gives the State of a short list or of a chunk, joins two neighbouring states, and writes one out.
template <class Fold>
struct FoldRule {
  using Value = typename Fold::Value;
  using State = Value;

  static KOKKOS_INLINE_FUNCTION State item(const Items<Value>& items, int64_t index) {
    const Value value = items.value(index);
    return items.present(index) ? value : Fold::identity();
  }
  static KOKKOS_INLINE_FUNCTION State of_list(const Items<Value>& items, int64_t begin, int64_t size) {
    State total = Fold::identity();
    for (int64_t k = 0; k < size; ++k) total = Fold::combine(total, item(items, begin + k));
    return total;
  }
  static KOKKOS_INLINE_FUNCTION State of_chunk(const Items<Value>& items, const Piece& chunk) {
    State lanes[sdk::kFoldLanes];
    for (State& lane : lanes) lane = Fold::identity();
    for (int64_t k = 0; k < chunk.size; ++k) {
      State& lane = lanes[k % sdk::kFoldLanes];
      lane = Fold::combine(lane, item(items, chunk.begin + k));
    }
    return sdk::fold_lanes<Fold>(lanes);
  }
  static KOKKOS_INLINE_FUNCTION void join(State& left, State right) { left = Fold::combine(left, right); }
  static KOKKOS_INLINE_FUNCTION void write(const serrate_reduce_args& args, int64_t list, State state) {
    static_cast<State*>(args.output)[list] = sdk::settle(state);
  }
};

template <class T, bool Largest>
struct ExtremeRule {
  using Value = T;
  using State = sdk::Extreme<T, Largest>;

  static KOKKOS_INLINE_FUNCTION State of_list(const Items<Value>& items, int64_t begin, int64_t size) {
    State best;
    for (int64_t k = 0; k < size; ++k) {
      const T value = items.value(begin + k);
      const bool wins = items.present(begin + k) & ((best.rank < 0) | State::beats(value, best.value));
      // Masks rather than choices, which a host would compile to branches that it cannot predict.
      const uint64_t mask = -uint64_t{wins};
      best.rank ^= (best.rank ^ k) & static_cast<int64_t>(mask);
      best.value = sdk::from_word<T>((sdk::to_word(value) & mask) | (sdk::to_word(best.value) & ~mask));
    }
    return best;
  }
  static KOKKOS_INLINE_FUNCTION State of_chunk(const Items<Value>& items, const Piece& chunk) {
    State best = of_list(items, chunk.begin, chunk.size);
    if (best.rank >= 0) best.rank += chunk.number * sdk::kFoldChunk;
    return best;
  }
  static KOKKOS_INLINE_FUNCTION void join(State& left, State right) { left.merge(right.value, right.rank); }
  static KOKKOS_INLINE_FUNCTION void write(const serrate_reduce_args& args, int64_t list, State state) {
    if (args.reducer >= SERRATE_REDUCE_ARGMIN) {
      static_cast<int64_t*>(args.output)[list] = state.rank;
    } else {
      static_cast<T*>(args.output)[list] = state.value;
    }
    if (args.found != nullptr) args.found[list] = state.rank >= 0 ? 1 : 0;
  }
};

// The lists and the chunks that start before some item.
struct Progress {
  int64_t lists, chunks;
};

Progress progress_at(Context& context, const Lists& lists, const Pieces& chunks, int64_t item) {
  const int64_t chunk_count = chunks.count();
  if (item >= lists.length) return {lists.lists.count, chunk_count};
  const Temporary<Progress> storage(context, 1);
  Progress* found = storage.data();
  const Piece* chunk = chunk_count == 0 ? nullptr : chunks.data();
  for_each(
      context, "serrate::reduce::progress", 1, 1, KOKKOS_LAMBDA(int64_t) {
        found->lists = sdk::list_of(lists.lists, item - 1) + 1;
        found->chunks = 0;
        for (int64_t step = int64_t{1} << 56; step > 0; step /= 2) {
          const int64_t next = found->chunks + step;
          if (next <= chunk_count && chunk[next - 1].begin < item) found->chunks = next;
        }
      });
  return read_value(found);
}

// A host would mispredict the end of nearly every short list. Integers add up in any order, so it takes differences of
// one running total instead. Returns whether it could, for all of these lists.
template <class Rule>
KOKKOS_INLINE_FUNCTION bool subtract_totals([[maybe_unused]] const serrate_reduce_args& args,
                                            [[maybe_unused]] const Lists& lists,
                                            [[maybe_unused]] const Items<typename Rule::Value>& items,
                                            [[maybe_unused]] int64_t first, [[maybe_unused]] int64_t last) {
  if constexpr (kOnHost && std::is_same_v<Rule, FoldRule<sdk::Sum<uint64_t>>>) {
    const int64_t* offsets = lists.lists.offsets;
    if (offsets == nullptr || offsets[last] - offsets[first] > sdk::kFoldChunk) return false;
    const int64_t begin = offsets[first];
    const int64_t count = offsets[last] - begin;
    uint64_t totals[sdk::kFoldChunk + 1];
    uint64_t total = totals[0] = 0;
    for (int64_t k = 0; k < count; ++k) totals[k + 1] = total += Rule::item(items, begin + k);
    for (int64_t list = first; list < last; ++list) {
      Rule::write(args, list, totals[offsets[list + 1] - begin] - totals[offsets[list] - begin]);
    }
    return true;
  } else {
    return false;
  }
}

// Finishes the short lists, and leaves the states of the chunks, from one Progress to another.
template <class Rule>
void reduce_slab(Context& context, const serrate_reduce_args& args, const Lists& lists, const Piece* chunk,
                 typename Rule::State* states, Range slab, Progress from, Progress to) {
  // What starts in the slab may end in the next.
  const Columns columns(context, *args.program, {slab.begin, lesser(slab.end + sdk::kFoldChunk, lists.length)});
  const Items<typename Rule::Value> items{columns.result<typename Rule::Value>(), columns.present(), slab.begin};
  for_each(
      context, "serrate::reduce::short", divide_up(to.lists - from.lists, kListGroup), kListsPerSpan / kListGroup,
      KOKKOS_LAMBDA(int64_t group) {
        const int64_t first = from.lists + group * kListGroup;
        const int64_t last = lesser(first + kListGroup, to.lists);
        if (subtract_totals<Rule>(args, lists, items, first, last)) return;
        for (int64_t list = first; list < last; ++list) {
          const int64_t size = lists.size(list);
          if (size <= sdk::kShortList) Rule::write(args, list, Rule::of_list(items, lists.start(list), size));
        }
      });
  for_each(
      context, "serrate::reduce::chunks", to.chunks - from.chunks, kPiecesPerSpan,
      KOKKOS_LAMBDA(int64_t k) { states[from.chunks + k] = Rule::of_chunk(items, chunk[from.chunks + k]); });
}

template <class Rule>
void reduce_by(Context& context, const serrate_reduce_args& args, const Lists& lists) {
  const Pieces chunks(context, lists, sdk::kShortList, sdk::kFoldChunk);
  const Piece* chunk = chunks.count() == 0 ? nullptr : chunks.data();
  const Temporary<typename Rule::State> storage(context, chunks.count());
  auto* states = storage.data();
  Progress done{0, 0};
  Range slab{0, 0};
  do {
    slab = {slab.end, lesser(slab.end + slab_size(), lists.length)};
    const Progress next = progress_at(context, lists, chunks, slab.end);
    reduce_slab<Rule>(context, args, lists, chunk, states, slab, std::exchange(done, next), next);
  } while (slab.end < lists.length);
  for (int64_t step = 1; step < chunks.most(); step *= 2) {
    for_each(
        context, "serrate::reduce::pairs", chunks.count(), kListsPerSpan, KOKKOS_LAMBDA(int64_t k) {
          const int64_t number = chunk[k].number;
          if ((number & (2 * step - 1)) == 0 && number + step < chunk[k].siblings)
            Rule::join(states[k], states[k + step]);
        });
  }
  for_each(
      context, "serrate::reduce::write", chunks.count(), kListsPerSpan, KOKKOS_LAMBDA(int64_t k) {
        if (chunk[k].number == 0) Rule::write(args, chunk[k].list, states[k]);
      });
}

// Its order is strictly left to right, so even a long list is one work item's. A launch takes only a run of it, about a
// tenth of a second, so that the work can be cancelled.
template <class T>
void multiply_complex(Context& context, const serrate_reduce_args& args, const Lists& lists) {
  constexpr int64_t kRun = kOnHost ? 1 << 22 : 1 << 19;
  const Columns columns(context, *args.program, {0, lists.length});
  const Items<T> real{columns.result<T>(0), columns.present(), 0};
  const T* imaginary = columns.result<T>(1);
  T* real_products = static_cast<T*>(args.output);
  T* imaginary_products = static_cast<T*>(args.imaginary);
  const int64_t runs = lists.length <= kRun ? 1 : std::max<int64_t>(Pieces(context, lists, kRun, kRun).most(), 1);
  for (int64_t done = 0; done < runs * kRun; done += kRun) {
    for_each(
        context, "serrate::reduce::complex", lists.lists.count, kListsPerSpan, KOKKOS_LAMBDA(int64_t list) {
          const int64_t start = lists.start(list) + done;
          const int64_t count = lesser(lists.size(list) - done, kRun);
          if (done > 0 && count <= 0) return;
          sdk::ComplexProduct<T> product;
          if (done > 0) product = {real_products[list], imaginary_products[list]};
          for (int64_t i = start; i < start + count; ++i) {
            if (real.present(i)) product.multiply(real.value(i), imaginary[i]);
          }
          real_products[list] = product.real;
          imaginary_products[list] = product.imaginary;
        });
    // A device would otherwise queue every run at once.
    if (runs > 1) Execution().fence();
  }
}

template <class T>
void reduce_as(Context& context, const serrate_reduce_args& args) {
  const Lists lists{args.lists, args.program->length};
  switch (args.reducer) {
    case SERRATE_REDUCE_SUM:
      return reduce_by<FoldRule<sdk::Sum<sdk::Wrapping<T>>>>(context, args, lists);
    case SERRATE_REDUCE_PRODUCT:
      return reduce_by<FoldRule<sdk::Product<sdk::Wrapping<T>>>>(context, args, lists);
    case SERRATE_REDUCE_MIN:
    case SERRATE_REDUCE_ARGMIN:
      return reduce_by<ExtremeRule<T, false>>(context, args, lists);
    case SERRATE_REDUCE_MAX:
    case SERRATE_REDUCE_ARGMAX:
      return reduce_by<ExtremeRule<T, true>>(context, args, lists);
    default:
      if constexpr (sdk::kIsFloat<T>) multiply_complex<T>(context, args, lists);
  }
}

}  // namespace

void reduce(Context& context, const serrate_reduce_args& args) {
  const int type = result_type(*args.program);
  if (type == SERRATE_INT64) return reduce_as<int64_t>(context, args);
  if (type == SERRATE_UINT64) return reduce_as<uint64_t>(context, args);
  return type == SERRATE_FLOAT32 ? reduce_as<float>(context, args) : reduce_as<double>(context, args);
}

}  // namespace serrate::kokkos
