// The order of the sort kernel.
#pragma once

#include <serrate/sdk/types.hpp>

namespace serrate::sdk {
inline namespace SERRATE_SDK_TARGET {

template <class T>
using SortKey = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// Items go in ascending order of this key. Every NaN goes first in both directions, and the two zeros tie.
template <class T>
SERRATE_FN SortKey<T> sort_key(T value, bool descending) {
  using Key = SortKey<T>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  const Key flip = descending ? ~Key{0} : 0;
  const auto bits = bit_cast<Key>(value);
  if constexpr (std::is_floating_point_v<T>) {
    const Key magnitude = bits & ~kSign;
    const Key key = bits == magnitude ? kSign + magnitude : kSign - magnitude;
    return is_nan(value) ? 0 : key ^ flip;
  } else {
    return (std::is_signed_v<T> ? bits ^ kSign : bits) ^ flip;
  }
}

}  // namespace SERRATE_SDK_TARGET
}  // namespace serrate::sdk
