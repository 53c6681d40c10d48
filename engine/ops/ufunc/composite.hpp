// The ufuncs that have no opcode, as programs of those that do. Each has the contract of Ufunc::function.
#pragma once

#include "runtime/graph/expression.hpp"

namespace serrate::composite {

Buffer erf(const Buffer& given, const Buffer& same);
Buffer erfc(const Buffer& given, const Buffer& same);
Buffer logaddexp2(const Buffer& a, const Buffer& b);

/// The two results of frexp. Zero, infinity and NaN are their own mantissa, with the exponent 0.
Buffer mantissa(const Buffer& given, const Buffer& same);
Buffer exponent(const Buffer& given, const Buffer& same);
/// `n` is INT64.
Buffer ldexp(const Buffer& x, const Buffer& n);
/// The first result of modf.
Buffer fraction(const Buffer& x, const Buffer& same);
Buffer nextafter(const Buffer& from, const Buffer& towards);
Buffer spacing(const Buffer& given, const Buffer& same);

Buffer bitwise_count(const Buffer& x, const Buffer& same);
Buffer gcd(const Buffer& x, const Buffer& y);
Buffer lcm(const Buffer& x, const Buffer& y);

}  // namespace serrate::composite
