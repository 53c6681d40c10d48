// Complex arithmetic on pairs of float buffers.
#pragma once

#include <string_view>

#include "runtime/graph/buffer.hpp"

namespace serrate {

struct Complex {
  Buffer real;
  /// Null in a result that is real or boolean.
  Buffer imaginary = {};
};

Complex operator+(const Complex& a, const Complex& b);
Complex operator-(const Complex& a, const Complex& b);
Complex operator*(const Complex& a, const Complex& b);
Complex operator/(const Complex& a, const Complex& b);

/// NumPy's ufunc of that name, or nothing if it takes no complex numbers. The result may be wider than the operands.
std::optional<Complex> complex_ufunc(std::string_view name, const Complex& a, const Complex& b);

/// a to a small whole power, by multiplying.
Complex whole_power(const Complex& a, std::int64_t exponent);

}  // namespace serrate
