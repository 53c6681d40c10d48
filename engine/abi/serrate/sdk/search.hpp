// Binary searches: the search kernel's, and an item's list.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <serrate/sdk/portable.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

/// How many of the `length` sorted items are below the needle or, with `right`, not above it.
SERRATE_FN std::int64_t bisect(const std::int64_t* sorted, std::int64_t length, std::int64_t needle, bool right) {
  std::int64_t low = 0;
  std::int64_t high = length;
  while (low < high) {
    const std::int64_t middle = low + (high - low) / 2;
    if (right ? sorted[middle] <= needle : sorted[middle] < needle) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// The list that holds item `index`.
SERRATE_FN std::int64_t list_of(const serrate_lists& lists, std::int64_t index) {
  return lists.offsets == nullptr ? 0 : bisect(lists.offsets + 1, lists.count, index, true);
}

SERRATE_FN std::int64_t list_start(const serrate_lists& lists, std::int64_t list) {
  return lists.offsets == nullptr ? 0 : lists.offsets[list];
}

SERRATE_FN std::int64_t list_stop(const serrate_lists& lists, std::int64_t list, std::int64_t length) {
  return lists.offsets == nullptr ? length : lists.offsets[list + 1];
}

/// Output `index` of the search kernel.
SERRATE_FN std::int64_t search_item(const serrate_search_args& args, std::int64_t index) {
  const std::int64_t list = list_of(args.needle_lists, index);
  const std::int64_t start = list_start(args.sorted_lists, list);
  const std::int64_t stop = list_stop(args.sorted_lists, list, args.sorted_length);
  return bisect(args.sorted + start, stop - start, args.needles[index], args.right != 0);
}

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
