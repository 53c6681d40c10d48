#include "ops/ufunc/complex.hpp"

#include <cmath>
#include <map>
#include <numbers>

#include "runtime/graph/expression.hpp"

namespace serrate {
namespace {

using Z = const Complex&;

constexpr double kInfinity = HUGE_VAL;

Buffer abs(const Buffer& x) { return compute(SERRATE_OP_ABS, x); }
Buffer is_nan(const Buffer& x) { return differs(x, x); }
Buffer is_nan(Z a) { return is_nan(a.real) | is_nan(a.imaginary); }
Buffer with_sign(const Buffer& x, const Buffer& sign) { return compute(SERRATE_OP_COPYSIGN, x, sign); }
Buffer magnitude(Z a) { return compute(SERRATE_OP_HYPOT, a.real, a.imaginary); }
Buffer angle(const Buffer& y, const Buffer& x) { return compute(SERRATE_OP_ATAN2, y, x); }

Complex constant(Z like, double real) { return {filled_like(like.real, real), filled_like(like.real, 0.0)}; }
Complex scaled(Z a, const Operand& factor) { return {a.real * factor, a.imaginary * factor}; }
Complex times_i(Z a) { return {-a.imaginary, a.real}; }
Complex over_i(Z a) { return {a.imaginary, -a.real}; }
Complex pick(const Buffer& mask, Z a, Z b) {
  return {select(mask, a.real, b.real), select(mask, a.imaginary, b.imaginary)};
}

Buffer same(Z a, Z b) { return equal(a.real, b.real) & equal(a.imaginary, b.imaginary); }

// NumPy orders complex numbers by their real parts, then their imaginary ones.
Buffer before(Z a, Z b, bool or_equal) {
  const Buffer tie = or_equal ? a.imaginary <= b.imaginary : a.imaginary < b.imaginary;
  return ((a.real < b.real) & ~is_nan(a.imaginary) & ~is_nan(b.imaginary)) | (equal(a.real, b.real) & tie);
}

// factor * x, where an exact zero stays zero even beside an infinity.
Buffer keep_zero(const Buffer& factor, const Buffer& x) { return select(equal(x, 0), x, factor * x); }

Complex exp(Z a) {
  const Buffer scale = compute(SERRATE_OP_EXP, a.real);
  return {scale * compute(SERRATE_OP_COS, a.imaginary), keep_zero(scale, compute(SERRATE_OP_SIN, a.imaginary))};
}

Complex expm1(Z a) {
  const Buffer half = compute(SERRATE_OP_SIN, a.imaginary / 2);
  return {compute(SERRATE_OP_EXPM1, a.real) * compute(SERRATE_OP_COS, a.imaginary) - half * half * 2, exp(a).imaginary};
}

Complex log(Z a) {
  const Buffer size = magnitude(a);
  // Near the unit circle the magnitude has lost the digits that its logarithm needs.
  const Buffer large = greater(abs(a.real), abs(a.imaginary));
  const Buffer small = lesser(abs(a.real), abs(a.imaginary));
  const Buffer near = compute(SERRATE_OP_LOG1P, (large - 1) * (large + 1) + small * small) / 2;
  return {select((size > 0.71) & (size < 1.73), near, compute(SERRATE_OP_LOG, size)), angle(a.imaginary, a.real)};
}

Complex sqrt(Z a) {
  const Buffer root = compute(SERRATE_OP_SQRT, abs(a.real) / 2 + magnitude(a) / 2);
  const Buffer other = choose(equal(root, 0), 0.0, abs(a.imaginary) / (root * 2));
  const Buffer right = a.real >= 0;
  const Complex result{select(right, root, other), with_sign(select(right, other, root), a.imaginary)};
  return pick(equal(abs(a.imaginary), kInfinity), {abs(a.imaginary), a.imaginary}, result);
}

Complex sinh(Z a) {
  return {compute(SERRATE_OP_SINH, a.real) * compute(SERRATE_OP_COS, a.imaginary),
          keep_zero(compute(SERRATE_OP_COSH, a.real), compute(SERRATE_OP_SIN, a.imaginary))};
}

Complex cosh(Z a) {
  return {compute(SERRATE_OP_COSH, a.real) * compute(SERRATE_OP_COS, a.imaginary),
          keep_zero(compute(SERRATE_OP_SINH, a.real), compute(SERRATE_OP_SIN, a.imaginary))};
}

// (t + iu) / (1 + itu) for t = tanh x and u = tan y, which cannot overflow.
Complex tanh(Z a) {
  const Buffer t = compute(SERRATE_OP_TANH, a.real);
  const Buffer u = compute(SERRATE_OP_TAN, a.imaginary);
  const Buffer c = compute(SERRATE_OP_COSH, a.real);
  const Buffer below = t * t * u * u + 1;
  return {t * (u * u + 1) / below, u / c / c / below};
}

// The inverse functions are built from square roots, as Kahan showed, which puts their branch cuts where C has them.
Complex root_of_one_minus(Z a) { return sqrt({-a.real + 1, -a.imaginary}); }
Complex root_of_one_plus(Z a) { return sqrt({a.real + 1, a.imaginary}); }

Complex asin(Z a) {
  const Complex m = root_of_one_minus(a);
  const Complex p = root_of_one_plus(a);
  return {angle(a.real, m.real * p.real - m.imaginary * p.imaginary),
          compute(SERRATE_OP_ASINH, m.real * p.imaginary - m.imaginary * p.real)};
}

Complex acos(Z a) { return {angle(root_of_one_minus(a).real, root_of_one_plus(a).real) * 2, -asin(a).imaginary}; }

Complex acosh(Z a) {
  const Complex turned = acos(a);
  return {abs(turned.imaginary), with_sign(turned.real, a.imaginary)};
}

Complex atanh(Z a) {
  const Buffer x = abs(a.real);
  const Buffer y = a.imaginary;
  const Buffer distance = compute(SERRATE_OP_HYPOT, x - 1, y);
  return {with_sign(compute(SERRATE_OP_LOG1P, x / distance / distance * 4) / 4, a.real),
          angle(y * 2, (-x + 1) * (x + 1) - y * y) / 2};
}

Complex power(Z a, Z b) {
  const Complex zero = constant(a, 0);
  return pick(same(b, zero), constant(a, 1), pick(same(a, zero) & (b.real > 0), zero, exp(b * log(a))));
}

using Function = Complex (*)(Z, Z);

// These keep their operands' precision.
const std::map<std::string_view, Function>& exact_functions() {
  static const std::map<std::string_view, Function> functions = {
      {"add", [](Z a, Z b) { return a + b; }},
      {"subtract", [](Z a, Z b) { return a - b; }},
      {"multiply", [](Z a, Z b) { return a * b; }},
      {"divide", [](Z a, Z b) { return a / b; }},
      {"square", [](Z a, Z) { return a * a; }},
      {"reciprocal", [](Z a, Z) { return constant(a, 1) / a; }},
      {"positive", [](Z a, Z) { return a; }},
      {"negative",
       [](Z a, Z) {
         return Complex{-a.real, -a.imaginary};
       }},
      {"conjugate",
       [](Z a, Z) {
         return Complex{a.real, -a.imaginary};
       }},
      {"abs", [](Z a, Z) { return Complex{magnitude(a)}; }},
      {"sign",
       [](Z a, Z) {
         return pick(same(a, constant(a, 0)), constant(a, 0), {a.real / magnitude(a), a.imaginary / magnitude(a)});
       }},
      {"rint",
       [](Z a, Z) {
         return Complex{compute(SERRATE_OP_RINT, a.real), compute(SERRATE_OP_RINT, a.imaginary)};
       }},
      {"isnan", [](Z a, Z) { return Complex{is_nan(a)}; }},
      {"isinf", [](Z a, Z) { return Complex{equal(abs(a.real), kInfinity) | equal(abs(a.imaginary), kInfinity)}; }},
      {"isfinite", [](Z a, Z) { return Complex{(abs(a.real) < kInfinity) & (abs(a.imaginary) < kInfinity)}; }},
      {"equal", [](Z a, Z b) { return Complex{same(a, b)}; }},
      {"not_equal", [](Z a, Z b) { return Complex{~same(a, b)}; }},
      {"less", [](Z a, Z b) { return Complex{before(a, b, false)}; }},
      {"less_equal", [](Z a, Z b) { return Complex{before(a, b, true)}; }},
      {"greater", [](Z a, Z b) { return Complex{before(b, a, false)}; }},
      {"greater_equal", [](Z a, Z b) { return Complex{before(b, a, true)}; }},
      {"minimum", [](Z a, Z b) { return pick(before(a, b, true) | is_nan(a), a, b); }},
      {"maximum", [](Z a, Z b) { return pick(before(b, a, true) | is_nan(a), a, b); }},
      {"fmin", [](Z a, Z b) { return pick(before(a, b, true) | is_nan(b), a, b); }},
      {"fmax", [](Z a, Z b) { return pick(before(b, a, true) | is_nan(b), a, b); }},
  };
  return functions;
}

// These take several roundings, so they are computed in float64.
const std::map<std::string_view, Function>& elementary_functions() {
  static const std::map<std::string_view, Function> functions = {
      {"power", power},
      {"float_power", power},
      {"sqrt", [](Z a, Z) { return sqrt(a); }},
      {"exp", [](Z a, Z) { return exp(a); }},
      {"exp2", [](Z a, Z) { return exp(scaled(a, std::numbers::ln2)); }},
      {"expm1", [](Z a, Z) { return expm1(a); }},
      {"log", [](Z a, Z) { return log(a); }},
      {"log2", [](Z a, Z) { return scaled(log(a), std::numbers::log2e); }},
      {"log10", [](Z a, Z) { return scaled(log(a), std::numbers::log10e); }},
      {"log1p",
       [](Z a, Z) {
         return log({a.real + 1, a.imaginary});
       }},
      {"sinh", [](Z a, Z) { return sinh(a); }},
      {"cosh", [](Z a, Z) { return cosh(a); }},
      {"tanh", [](Z a, Z) { return tanh(a); }},
      {"sin", [](Z a, Z) { return over_i(sinh(times_i(a))); }},
      {"cos", [](Z a, Z) { return cosh(times_i(a)); }},
      {"tan", [](Z a, Z) { return over_i(tanh(times_i(a))); }},
      {"arcsin", [](Z a, Z) { return asin(a); }},
      {"arccos", [](Z a, Z) { return acos(a); }},
      {"arctan", [](Z a, Z) { return over_i(atanh(times_i(a))); }},
      {"arcsinh", [](Z a, Z) { return over_i(asin(times_i(a))); }},
      {"arccosh", [](Z a, Z) { return acosh(a); }},
      {"arctanh", [](Z a, Z) { return atanh(a); }},
  };
  return functions;
}

}  // namespace

Complex operator+(Z a, Z b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
Complex operator-(Z a, Z b) { return {a.real - b.real, a.imaginary - b.imaginary}; }

Complex operator*(Z a, Z b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

// Smith's method: dividing through by the divisor's larger part avoids squaring it.
Complex operator/(Z a, Z b) {
  const Buffer flat = abs(b.real) >= abs(b.imaginary);
  const Complex top = pick(flat, a, over_i(a));
  const Complex bottom = pick(flat, b, over_i(b));
  const Buffer ratio = bottom.imaginary / bottom.real;
  const Buffer size = bottom.real + bottom.imaginary * ratio;
  return pick(equal(bottom.real, 0) & flat, {a.real / abs(b.real), a.imaginary / abs(b.real)},
              {(top.real + top.imaginary * ratio) / size, (top.imaginary - top.real * ratio) / size});
}

std::optional<Complex> complex_ufunc(std::string_view name, Z a, Z b) {
  if (const auto found = exact_functions().find(name); found != exact_functions().end()) return found->second(a, b);
  const auto found = elementary_functions().find(name);
  if (found == elementary_functions().end()) return std::nullopt;
  const auto widen = [](Z z) {
    return Complex{convert(z.real, SERRATE_FLOAT64), convert(z.imaginary, SERRATE_FLOAT64)};
  };
  return found->second(widen(a), widen(b));
}

Complex whole_power(Z a, std::int64_t exponent) {
  if (exponent < 0) return constant(a, 1) / whole_power(a, -exponent);
  if (exponent <= 1) return exponent == 0 ? constant(a, 1) : a;
  const Complex half = whole_power(a, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * a;
}

}  // namespace serrate
