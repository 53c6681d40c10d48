// Text that may be gigabytes long.
#pragma once

#include <algorithm>
#include <string_view>

#include "runtime/device/running.hpp"

namespace serrate {

/// Handling this much takes a small part of a second.
inline constexpr std::size_t kTextPieceBytes = 8 << 20;

/// So that a string or a vector of bytes does not move while a long text, and what closes it, is appended.
template <class Bytes>
void reserve_for(Bytes& to, std::string_view text) {
  const std::size_t needed = to.size() + text.size() + 128;
  if (text.size() > kTextPieceBytes && needed > to.capacity()) to.reserve(std::max(needed, 2 * to.capacity()));
}

/// Throws if a long copy is cancelled.
template <class Bytes>
void append_in_pieces(Bytes& to, std::string_view text) {
  reserve_for(to, text);
  for (std::size_t done = 0; done < text.size(); done += kTextPieceBytes) {
    if (done > 0) check_cancelled();
    const std::string_view piece = text.substr(done, kTextPieceBytes);
    to.insert(to.end(), piece.begin(), piece.end());
  }
}

}  // namespace serrate
