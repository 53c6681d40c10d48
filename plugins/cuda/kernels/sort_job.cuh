// What the sorting kernels share. They see a value only as the bits of its width, which are also its key's type.
#pragma once

#include <serrate/sdk/search.hpp>
#include <serrate/sdk/sort_key.hpp>

#include "runtime/context.hpp"
#include "runtime/warp.cuh"

namespace serrate::cuda {

template <class Key>
struct SortJob {
  const Key* values;
  std::int64_t length;
  serrate_lists lists;
  void* output;
  int dtype;
  bool descending;
  bool positions;

  SERRATE_DEVICE Key key(Key bits) const {
    using Float = std::conditional_t<sizeof(Key) == 4, float, double>;
    if (dtype == sdk::kValueType<Float>) return sdk::sort_key(sdk::bit_cast<Float>(bits), descending);
    if (dtype == SERRATE_UINT64) return sdk::sort_key(bits, descending);
    return sdk::sort_key(sdk::bit_cast<std::make_signed_t<Key>>(bits), descending);
  }

  SERRATE_DEVICE std::int64_t start_of(std::int64_t list) const { return sdk::list_start(lists, list); }
  SERRATE_DEVICE std::int64_t stop_of(std::int64_t list) const { return sdk::list_stop(lists, list, length); }
};

/// Where sorted items are or go. Either array may be null.
template <class Key>
struct SortedItems {
  Key* values;
  std::int64_t* ranks;

  static SERRATE_DEVICE SortedItems output_of(const SortJob<Key>& job) {
    if (job.positions) return {nullptr, static_cast<std::int64_t*>(job.output)};
    return {static_cast<Key*>(job.output), nullptr};
  }

  SERRATE_DEVICE SortedItems from(std::int64_t place) const {
    return {values == nullptr ? nullptr : values + place, ranks == nullptr ? nullptr : ranks + place};
  }
};

/// One block's share of a list: as many items as the block holds, from `number` times that many on.
struct Run {
  std::int64_t list;
  std::int64_t number;
};

/// For a single list of at most INT32_MAX items.
template <class Key>
void sort_by_radix(Context& context, const SortJob<Key>& job);

}  // namespace serrate::cuda
