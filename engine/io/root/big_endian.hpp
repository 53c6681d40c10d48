// ROOT stores a tree's numbers with the most significant byte first.
#pragma once

#include <boost/endian/conversion.hpp>
#include <span>

namespace serrate::root {

template <class Integer>
Integer big_endian(const char* bytes) {
  return boost::endian::endian_load<Integer, sizeof(Integer), boost::endian::order::big>(
      reinterpret_cast<const unsigned char*>(bytes));
}

/// Puts items of `width` bytes into the machine's order.
void swap_bytes(std::span<char> items, int width);

}  // namespace serrate::root
