#pragma once

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// A sum of many lengths, as a balanced tree. A chain of hundreds would be deep enough to be computed at once.
class RunningTotal {
 public:
  void add(Length length) {
    for (std::size_t count = ++count_; count % 2 == 0; count /= 2) {
      length = blocks_.back().own + length;
      blocks_.pop_back();
    }
    const Length total = get() + length;
    blocks_.push_back({length, total});
  }

  Length get() const { return blocks_.empty() ? Length() : blocks_.back().with_earlier; }

 private:
  struct Block {
    Length own, with_earlier;
  };

  /// Of a power of two of the lengths each, the largest first.
  std::vector<Block> blocks_;
  std::size_t count_ = 0;
};

}  // namespace serrate
