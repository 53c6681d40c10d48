// Reads each leaf of a ColumnSource at most once, and chooses which to read for a buffer that several can supply.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <serrate/column_source.hpp>

#include "io/arrow/window.hpp"
#include "runtime/graph/generator.hpp"

namespace serrate {

class LeafCache {
 public:
  LeafCache(std::shared_ptr<const ColumnSource> source, std::int64_t leaves);

  /// How a Demand knows the generators that only this leaf can serve.
  const void* key(std::int64_t leaf) const { return &leaves_[leaf]; }

  /// One of the leaves from `first` up to `last`: one that has been read, else one that is needed, else one that is
  /// expected, and among equals the cheapest.
  std::shared_ptr<const ArrowData> any_of(std::int64_t first, std::int64_t last, const Demand& demand);

 private:
  struct Leaf {
    std::mutex reading;
    std::shared_ptr<const ArrowData> data;
    /// Set from when a thread decides to read it, so that racing threads choose alike.
    bool is_chosen = false;
    std::atomic<bool> is_announced = false;
  };

  std::int64_t choose(std::int64_t first, std::int64_t last, const Demand& demand);
  /// Tells the source of this leaf and of all others that the computation under way needs.
  void announce(std::int64_t index, const Demand& demand);

  std::shared_ptr<const ColumnSource> source_;
  std::mutex choosing_;
  std::deque<Leaf> leaves_;
};

}  // namespace serrate
