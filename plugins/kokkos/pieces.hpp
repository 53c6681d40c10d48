// Long lists, cut into pieces that work items take one at a time.
#pragma once

#include <optional>
#include <serrate/sdk/search.hpp>

#include "context.hpp"

namespace serrate::kokkos {

struct Lists {
  serrate_lists lists;
  int64_t length;

  KOKKOS_INLINE_FUNCTION int64_t start(int64_t list) const { return sdk::list_start(lists, list); }
  KOKKOS_INLINE_FUNCTION int64_t size(int64_t list) const { return sdk::list_stop(lists, list, length) - start(list); }
};

struct Piece {
  int64_t list;
  int64_t number;    ///< Among the pieces of its list.
  int64_t siblings;  ///< How many pieces that list has.
  int64_t begin;     ///< Its first item.
  int64_t size;
};

class Pieces {
 public:
  /// Cuts each list of more than `longest_whole` items into pieces of `size`, the last perhaps shorter.
  Pieces(Context& context, const Lists& lists, int64_t longest_whole, int64_t size);

  int64_t count() const { return count_; }
  /// The most pieces in one list.
  int64_t most() const { return most_; }
  /// In the default memory space.
  const Piece* data() const { return pieces_->data(); }
  /// The pieces, as items of the same lists.
  Lists by_list() const { return {{offsets_->data(), list_count_}, count_}; }

 private:
  int64_t list_count_;
  int64_t count_ = 0;
  int64_t most_ = 0;
  std::optional<Temporary<int64_t>> offsets_;
  std::optional<Temporary<Piece>> pieces_;
};

}  // namespace serrate::kokkos
