// ROOT stores a tree's numbers with the most significant byte first.
#pragma once

#include <boost/endian/conversion.hpp>
#include <string_view>

namespace serrate::root {

template <class Integer>
Integer big_endian(const char* bytes) {
  return boost::endian::endian_load<Integer, sizeof(Integer), boost::endian::order::big>(
      reinterpret_cast<const unsigned char*>(bytes));
}

/// Copies items of `width` bytes, into the machine's order.
void copy_swapped(std::string_view items, int width, char* out);

}  // namespace serrate::root
