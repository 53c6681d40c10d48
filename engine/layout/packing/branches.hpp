// The items of a union, apart by their types.
//
// Every branch is as long as the tags. With many branches, that would cost rows times branches. So each is then only a
// deferred take() from its own items, and nothing computes it whole.
#pragma once

#include "layout/content.hpp"

namespace serrate {

/// Up to this many branches, computing each whole costs less than sorting the rows by their tags.
inline constexpr std::size_t kMostWholeBranches = 4;

/// Whether it is a union of more than those.
bool is_wide(const Content& content);

/// Whether the union's branches are known to only gather from their own items, which are materialized, and marking it
/// so.
bool has_stored_items(const Content& content);
Content with_stored_items(const Content& content);

/// table[tags[i]], or table[0] for a dead tag that is beyond it.
Buffer renumbered(const Buffer& tags, const std::vector<std::int64_t>& table, serrate_dtype dtype = SERRATE_INT8);

/// Rows in the order of their tags, which are below `count`. Nothing is computed until it is needed.
class RowsByTag {
 public:
  RowsByTag(const Buffer& tags, std::size_t count);

  /// The branch's items in the rows that have this tag.
  Content items_of(std::size_t tag, const Content& branch) const;
  /// Where the rows of a tag begin in that order.
  Length start(std::size_t tag) const;
  /// Each row's place in that order, and among the rows of its own tag.
  const Buffer& places() const { return places_; }
  Buffer ranks() const;

 private:
  Buffer tags_, order_, starts_, places_;
};

}  // namespace serrate
