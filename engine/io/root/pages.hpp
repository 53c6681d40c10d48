// The pages of an RNTuple's column. Those of one cluster are read as one basket.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "layout/dtype.hpp"

namespace serrate::root {

struct Page {
  /// From the start of its basket.
  std::int64_t position = 0;
  /// As stored, without the checksum that may follow.
  std::int64_t bytes = 0;
  std::int64_t items = 0;
  std::int64_t has_checksum = 0;
};

struct Pages {
  /// Whether a page has the first bytes of all its numbers, then the second bytes, and so on.
  bool is_split = false;
  /// Whether the numbers are the ends of a cluster's lists. They are decoded into the lists' lengths.
  bool are_ends = false;
  std::vector<std::vector<Page>> of_baskets;
};

/// Fills `out`, with a byte for each boolean. Throws std::runtime_error with the reason if the pages are damaged.
void decode_pages(const Pages& pages, std::int64_t basket, const Dtype& dtype, std::string_view stored,
                  std::span<char> out);

}  // namespace serrate::root
