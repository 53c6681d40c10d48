// The order of sums, products and prefix sums, and the rules of min and max. All depend on a list's length alone.
//
// Sums start from +0 and products from 1, and an absent item stands for that identity.
//   - A list of at most kShortList items folds left to right.
//   - A longer one is cut into chunks of kFoldChunk items, the last perhaps shorter. In a chunk, lane l of kFoldLanes
//     folds the items l, l + kFoldLanes, ... left to right. Then lane l takes in lane l + 16, then l + 8, 4, 2 and 1,
//     and lane 0 is the chunk's total. Totals combine in adjacent pairs, level by level; an odd last one moves up.
//     So every aligned run of 2^k chunks is a subtree that can be computed on its own.
//   - A complex product always folds left to right, skipping absent items.
//
// A prefix sum is cut into blocks of kScanBlock items, each summed left to right. An item after the first block is
// carry + its sum within the block, where the carries are the prefix sum, by this same rule, of the blocks' totals.
//
// A NaN result of any of these is canonical.
#pragma once

#include <serrate/sdk/scalar.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

/// On an H100, one thread for each list sums an array faster than one warp up to about 120 items. Summing a program's
/// result, fewer lists are at hand together, and the warp has won well before that.
inline constexpr std::int64_t kShortList = 64;
/// A warp, and a whole number of vector registers on any processor.
inline constexpr int kFoldLanes = 32;
/// 16 items a lane: the longest sequential run in NumPy's pairwise sum, and so the same accuracy.
inline constexpr std::int64_t kFoldChunk = 512;
inline constexpr std::int64_t kScanBlock = 128;

template <class T>
struct Sum {
  using Value = T;
  static SERRATE_FN T identity() { return 0; }
  static SERRATE_FN T combine(T a, T b) { return op::Add::any(a, b); }
};

template <class T>
struct Product {
  using Value = T;
  static SERRATE_FN T identity() { return 1; }
  static SERRATE_FN T combine(T a, T b) { return op::Multiply::any(a, b); }
};

/// Combines the lanes of a chunk, overwriting them.
template <class Fold>
SERRATE_FN typename Fold::Value fold_lanes(typename Fold::Value* lanes) {
  for (int step = kFoldLanes / 2; step > 0; step /= 2) {
    for (int lane = 0; lane < step; ++lane) lanes[lane] = Fold::combine(lanes[lane], lanes[lane + step]);
  }
  return lanes[0];
}

/// Combines totals in adjacent pairs as they arrive in order.
template <class Fold>
class PairTree {
  using T = typename Fold::Value;

 public:
  SERRATE_FN void add(T total) {
    for (std::uint64_t carries = count_++; (carries & 1) != 0; carries >>= 1) {
      total = Fold::combine(pending_[--depth_], total);
    }
    pending_[depth_++] = total;
  }

  SERRATE_FN T result() const {
    if (depth_ == 0) return Fold::identity();
    T total = pending_[depth_ - 1];
    for (int level = depth_ - 2; level >= 0; --level) total = Fold::combine(pending_[level], total);
    return total;
  }

 private:
  T pending_[56];  // One for each bit of a chunk count.
  int depth_ = 0;
  std::uint64_t count_ = 0;
};

/// The whole rule, serially, for `length` items given by item(rank).
template <class Fold, class Items>
SERRATE_FN typename Fold::Value fold(std::int64_t length, const Items& item) {
  using T = typename Fold::Value;
  if (length <= kShortList) {
    T total = Fold::identity();
    for (std::int64_t rank = 0; rank < length; ++rank) total = Fold::combine(total, item(rank));
    return settle(total);
  }
  PairTree<Fold> tree;
  for (std::int64_t start = 0; start < length; start += kFoldChunk) {
    T lanes[kFoldLanes];
    for (T& lane : lanes) lane = Fold::identity();
    for (std::int64_t rank = start; rank < length && rank < start + kFoldChunk; ++rank) {
      lanes[rank % kFoldLanes] = Fold::combine(lanes[rank % kFoldLanes], item(rank));
    }
    tree.add(fold_lanes<Fold>(lanes));
  }
  return settle(tree.result());
}

template <class T>
struct ComplexProduct {
  T real = 1;
  T imaginary = 0;

  SERRATE_FN void multiply(T by_real, T by_imaginary) {
    const T next = canonical(real * by_real - imaginary * by_imaginary);
    imaginary = canonical(real * by_imaginary + imaginary * by_real);
    real = next;
  }
};

/// The largest or smallest item so far. Any number beats NaN, the first of equals wins, and the winner keeps its bits,
/// so merging in any order gives one result. With no item, `value` is the far end of the type and `rank` is -1.
template <class T, bool Largest>
struct Extreme {
  T value = far_end();
  std::int64_t rank = -1;

  static SERRATE_FN T far_end() {
    if constexpr (kIsFloat<T>) {
      return Largest ? -infinity<T>() : infinity<T>();
    } else if constexpr (std::is_signed_v<T>) {
      return Largest ? INT64_MIN : INT64_MAX;
    } else {
      return Largest ? 0 : UINT64_MAX;
    }
  }

  static SERRATE_FN bool beats(T a, T b) {
    const bool ahead = Largest ? a > b : a < b;
    if constexpr (kIsFloat<T>) {
      return ahead | (is_nan(b) & !is_nan(a));
    } else {
      return ahead;
    }
  }

  SERRATE_FN void merge(T other, std::int64_t other_rank) {
    if (other_rank < 0) return;
    if (rank < 0 || beats(other, value) || (other_rank < rank && !beats(value, other))) {
      value = other;
      rank = other_rank;
    }
  }
};

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
