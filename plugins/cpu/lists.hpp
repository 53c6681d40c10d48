// Walking through lists, and sharing them among threads.
#pragma once

#include <mutex>
#include <vector>

#include "context.hpp"

namespace serrate::cpu {

/// The last position from `from` to `last` whose offset is at most `item`, given that offsets[from] is. It takes time
/// logarithmic in the distance moved.
inline int64_t advance(const int64_t* offsets, int64_t from, int64_t last, int64_t item) {
  int64_t span = 16;
  for (; from + span <= last && offsets[from + span] <= item; span *= 2) from += span;
  for (span /= 2; span > 0; span /= 2) {
    const int64_t probe = std::min(from + span, last);
    from = offsets[probe] <= item ? probe : from;
  }
  return from;
}

/// A kernel's lists, with offsets even where the ABI has none.
class Lists {
 public:
  Lists(const serrate_lists& lists, int64_t length)
      : offsets(lists.offsets != nullptr ? lists.offsets : whole_), count(lists.count), whole_{0, length} {}
  Lists(const Lists&) = delete;
  Lists& operator=(const Lists&) = delete;

  Range items(int64_t list) const { return {offsets[list], offsets[list + 1]}; }

  /// An item and a list count as one unit of work each, so that neither long lists nor empty ones unbalance tasks.
  int64_t work() const { return offsets[count] + count; }

  /// The lists whose work starts in a range.
  Range starting_in(Range work) const { return {first_from(work.begin), first_from(work.end)}; }

 private:
  int64_t first_from(int64_t unit) const {
    int64_t low = 0;
    for (int64_t high = std::min(count, unit); low < high;) {
      const int64_t middle = low + (high - low) / 2;
      if (offsets[middle] + middle < unit) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

 public:
  const int64_t* const offsets;
  const int64_t count;

 private:
  int64_t whole_[2];
};

/// Lists too long to be one thread's job. Workers set them aside, and then all threads share each in turn.
class Giants {
 public:
  Giants(const Context& context, const Lists& lists)
      : longest_alone_(std::max(kShortest, context.threads == 1 ? 0 : lists.work() / (kPerThread * context.threads))) {}

  /// Returns whether the list is a giant, and if so remembers it.
  bool set_aside(int64_t list, int64_t length) {
    if (length <= longest_alone_) return false;
    const std::scoped_lock lock(mutex_);
    lists_.push_back(list);
    return true;
  }
  const std::vector<int64_t>& lists() const { return lists_; }

 private:
  /// Enough for a few tasks.
  static constexpr int64_t kShortest = 2 * kLightGrain;
  /// With this many lists for each thread, whole lists balance well enough.
  static constexpr int64_t kPerThread = 8;

  int64_t longest_alone_;
  std::mutex mutex_;
  std::vector<int64_t> lists_;
};

}  // namespace serrate::cpu
