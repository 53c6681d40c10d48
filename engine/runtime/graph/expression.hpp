// Deferred buffers. Nothing here launches a kernel or can fail: the expressions fuse into whatever consumes them.
//
// Operands have equal lengths and, where there are two, dtypes that widen to one value type.
#pragma once

#include <concepts>

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// `length` copies of a value, given as a word of the dtype's value type.
Buffer filled(Device& device, serrate_dtype dtype, std::uint64_t word, const Length& length);
/// INT64 copies of a number that may not be known yet.
Buffer filled(Device& device, const Length& value, const Length& length);
/// A number in the value type of `like`, and as long.
Buffer filled_like(const Buffer& like, double value);
Buffer filled_like(const Buffer& like, const Length& value);
Buffer bools(Device& device, bool value, const Length& length);

/// 0, 1, 2, ...
Buffer iota(Device& device, const Length& length);
/// For each of the `length` items that the offsets divide, its list and its rank in that list.
Buffer list_of(const Buffer& offsets, const Length& length);
Buffer rank_of(const Buffer& offsets, const Length& length);

/// An operation of serrate/sdk/scalar.hpp. The result has a value type.
Buffer compute(serrate_op op, const Buffer& a);
Buffer compute(serrate_op op, const Buffer& a, const Buffer& b);
/// Keeps the dtype if both arms have the same.
Buffer select(const Buffer& condition, const Buffer& chosen, const Buffer& otherwise);
/// Integers wrap, floats round once, and floats saturate into integers.
Buffer convert(const Buffer& a, serrate_dtype dtype);
/// The bits of a float as an INT64, or the reverse.
Buffer reinterpret(const Buffer& a, serrate_dtype dtype);

/// source[index[i]]. A position outside the source gives an unspecified value.
Buffer gather(const Buffer& source, const Buffer& index);
/// Items start to start + length, which lie in the source. Shares the source's memory, once it has any.
Buffer slice(const Buffer& source, const Length& start, const Length& length);

/// The same positions, now known to lie in list `list[i]` of these offsets, which saves searching for it.
Buffer within(const Buffer& positions, const Buffer& offsets, const Buffer& list);

/// A buffer, or a number to be combined with one.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Buffer buffer) : buffer_(std::move(buffer)) {}
  Operand(Length integer) : integer_(std::move(integer)) {}
  Operand(std::int64_t integer) : integer_(integer) {}
  Operand(int integer) : integer_(integer) {}
  Operand(double real) : real_(real) {}
  // NOLINTEND(google-explicit-constructor)

  const Buffer& buffer() const { return buffer_; }
  Buffer like(const Buffer& other) const;

 private:
  Buffer buffer_;
  Length integer_;
  std::optional<double> real_;
};

Buffer operator+(const Buffer& a, const Operand& b);
Buffer operator-(const Buffer& a, const Operand& b);
Buffer operator*(const Buffer& a, const Operand& b);
/// Floored for integers.
Buffer operator/(const Buffer& a, const Operand& b);
Buffer operator%(const Buffer& a, const Operand& b);
Buffer operator&(const Buffer& a, const Operand& b);
Buffer operator|(const Buffer& a, const Operand& b);
Buffer operator^(const Buffer& a, const Operand& b);
Buffer operator<<(const Buffer& a, const Operand& b);
Buffer operator>>(const Buffer& a, const Operand& b);
Buffer operator<(const Buffer& a, const Operand& b);
Buffer operator<=(const Buffer& a, const Operand& b);
Buffer operator>(const Buffer& a, const Operand& b);
Buffer operator>=(const Buffer& a, const Operand& b);
Buffer equal(const Buffer& a, const Operand& b);
Buffer differs(const Buffer& a, const Operand& b);
Buffer lesser(const Buffer& a, const Operand& b);
Buffer greater(const Buffer& a, const Operand& b);
Buffer operator-(const Buffer& a);
Buffer operator~(const Buffer& a);
/// At least one arm is a buffer, or both are INT64.
Buffer choose(const Buffer& condition, const Operand& chosen, const Operand& otherwise);

/// The conjunction of two masks, where a null mask is all true.
Buffer both(const Buffer& a, const Buffer& b);

bool is_float(serrate_dtype dtype);

}  // namespace serrate
