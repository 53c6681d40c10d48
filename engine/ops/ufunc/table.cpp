#include "ops/ufunc/table.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <numbers>
#include <serrate/error.hpp>

#include "base/text.hpp"
#include "ops/table/operation.hpp"
#include "ops/ufunc/composite.hpp"

namespace serrate {
namespace {

using B = const Buffer&;

constexpr double kInfinity = HUGE_VAL;

bool is_bool(B a) { return a.dtype() == SERRATE_BOOL; }
bool is_real(B a) { return is_float(a.dtype()); }
Buffer always(B like, bool value) { return bools(like.device(), value, like.length()); }

template <serrate_op Op>
Buffer unary(B a, B /*same*/) {
  return compute(Op, a);
}

template <serrate_op Op>
Buffer binary(B a, B b) {
  return compute(Op, a, b);
}

// Integers are whole already.
template <serrate_op Op>
Buffer rounding(B a, B /*same*/) {
  return is_real(a) ? compute(Op, a) : a;
}

Buffer absolute(B a, B /*same*/) {
  return is_bool(a) || Dtype(a.dtype()).is_unsigned() ? a : compute(SERRATE_OP_ABS, a);
}

// By selecting where the operation would widen the dtype, which keeps a float16 NaN's bits.
template <bool Largest>
Buffer extreme(B a, B b) {
  if (is_bool(a)) return Largest ? a | b : a & b;
  if (a.dtype() == SERRATE_FLOAT16) return select((Largest ? a >= b : a <= b) | differs(a, a), a, b);
  return Largest ? greater(a, b) : lesser(a, b);
}

template <bool Largest>
Buffer extreme_number(B a, B b) {
  return select((Largest ? a >= b : a <= b) | differs(b, b), a, b);
}

Buffer sign(B a, B /*same*/) { return choose(a > 0, 1, choose(a < 0, -1, a + 0)); }

Buffer logaddexp(B a, B b) {
  const Buffer gap = -compute(SERRATE_OP_ABS, a - b);
  return select(equal(a, b), a + std::numbers::ln2,
                greater(a, b) + compute(SERRATE_OP_LOG1P, compute(SERRATE_OP_EXP, gap)));
}

Buffer reciprocal(B a, B /*same*/) {
  return is_real(a) ? filled_like(a, 1.0) / a : choose(equal(absolute(a, a), 1), a, 0);
}

constexpr Ufunc kUfuncs[] = {
    {"negative", 1, Domain::signed_only, unary<SERRATE_OP_NEGATE>, "`-x`", "[-2, 3]", "[2, -3]"},
    {"positive", 1, Domain::signed_only, [](B a, B) { return a; }, "`+x`", "[-2, 3]", "[-2, 3]"},
    {"abs", 1, Domain::any, absolute, "The absolute value", "[-2, 3]", "[2, 3]"},
    {"fabs", 1, Domain::floating, absolute, "The absolute value as a float", "[-2, 3]", "[2.0, 3.0]"},
    {"sign", 1, Domain::signed_only, sign, "The sign, as -1, 0 or 1", "[-2, 0, 3]", "[-1, 0, 1]"},
    {"signbit", 1, Domain::floating, [](B a, B) { return compute(SERRATE_OP_COPYSIGN, filled_like(a, 1.0), a) < 0; },
     "Whether the sign bit is set", "[-0.0, 0.0]", "[True, False]"},
    {"square", 1, Domain::number, binary<SERRATE_OP_MULTIPLY>, "`x * x`", "[-2, 3]", "[4, 9]"},
    {"reciprocal", 1, Domain::number, reciprocal, "`1 / x` in the dtype of `x`", "[4.0]", "[0.25]"},
    {"conjugate", 1, Domain::number, [](B a, B) { return a; }, "The complex conjugate", "[1 + 2j]", "[(1-2j)]"},
    {"invert", 1, Domain::bits, unary<SERRATE_OP_NOT>, "`~x`", "[0, 6]", "[-1, -7]"},
    {"logical_not", 1, Domain::logical, unary<SERRATE_OP_NOT>, "Whether `x` is zero or false", "[0, 2]",
     "[True, False]"},
    {"isnan", 1, Domain::any, binary<SERRATE_OP_NOT_EQUAL>, "Whether `x` is NaN or NaT", "[1.0, sr.nan, sr.inf]",
     "[False, True, False]"},
    {"isinf", 1, Domain::any, [](B a, B) { return is_real(a) ? equal(absolute(a, a), kInfinity) : always(a, false); },
     "Whether `x` is infinite", "[1.0, sr.nan, sr.inf]", "[False, False, True]"},
    {"isfinite", 1, Domain::any, [](B a, B) { return is_real(a) ? absolute(a, a) < kInfinity : always(a, true); },
     "Whether `x` is neither infinite nor NaN", "[1.0, sr.nan, sr.inf]", "[True, False, False]"},
    {"floor", 1, Domain::any, rounding<SERRATE_OP_FLOOR>, "`x` rounded down", "[-1.5, 2.5]", "[-2.0, 2.0]"},
    {"ceil", 1, Domain::any, rounding<SERRATE_OP_CEIL>, "`x` rounded up", "[-1.5, 2.5]", "[-1.0, 3.0]"},
    {"trunc", 1, Domain::any, rounding<SERRATE_OP_TRUNC>, "`x` rounded towards zero", "[-1.5, 2.5]", "[-1.0, 2.0]"},
    {"rint", 1, Domain::floating, unary<SERRATE_OP_RINT>, "`x` rounded, with ties to even", "[-1.5, 2.5]",
     "[-2.0, 2.0]"},
    {"sqrt", 1, Domain::floating, unary<SERRATE_OP_SQRT>, "The square root", "[4, 9]", "[2.0, 3.0]"},
    {"cbrt", 1, Domain::floating, unary<SERRATE_OP_CBRT>, "The cube root", "[-8, 27]", "[-2.0, 3.0]"},
    {"exp", 1, Domain::floating, unary<SERRATE_OP_EXP>, "`e**x`", "[0, 1]", "[1.0, 2.718281828459045]"},
    {"exp2", 1, Domain::floating, unary<SERRATE_OP_EXP2>, "`2**x`", "[-2, 3]", "[0.25, 8.0]"},
    {"expm1", 1, Domain::floating, unary<SERRATE_OP_EXPM1>, "`exp(x) - 1`, accurate near zero", "[1e-20]", "[1e-20]"},
    {"log", 1, Domain::floating, unary<SERRATE_OP_LOG>, "The natural logarithm", "[1, 0]", "[0.0, -inf]"},
    {"log2", 1, Domain::floating, unary<SERRATE_OP_LOG2>, "The logarithm to base 2", "[0.5, 8]", "[-1.0, 3.0]"},
    {"log10", 1, Domain::floating, unary<SERRATE_OP_LOG10>, "The logarithm to base 10", "[1, 100]", "[0.0, 2.0]"},
    {"log1p", 1, Domain::floating, unary<SERRATE_OP_LOG1P>, "`log(1 + x)`, accurate near zero", "[1e-20]", "[1e-20]"},
    {"sin", 1, Domain::floating, unary<SERRATE_OP_SIN>, "The sine", "[0, sr.pi / 2]", "[0.0, 1.0]"},
    {"cos", 1, Domain::floating, unary<SERRATE_OP_COS>, "The cosine", "[0, sr.pi]", "[1.0, -1.0]"},
    {"tan", 1, Domain::floating, unary<SERRATE_OP_TAN>, "The tangent", "[0]", "[0.0]"},
    {"arcsin", 1, Domain::floating, unary<SERRATE_OP_ASIN>, "The inverse sine", "[0, 1]", "[0.0, 1.5707963267948966]"},
    {"arccos", 1, Domain::floating, unary<SERRATE_OP_ACOS>, "The inverse cosine", "[0, 1]",
     "[1.5707963267948966, 0.0]"},
    {"arctan", 1, Domain::floating, unary<SERRATE_OP_ATAN>, "The inverse tangent", "[0, sr.inf]",
     "[0.0, 1.5707963267948966]"},
    {"sinh", 1, Domain::floating, unary<SERRATE_OP_SINH>, "The hyperbolic sine", "[0]", "[0.0]"},
    {"cosh", 1, Domain::floating, unary<SERRATE_OP_COSH>, "The hyperbolic cosine", "[0]", "[1.0]"},
    {"tanh", 1, Domain::floating, unary<SERRATE_OP_TANH>, "The hyperbolic tangent", "[0, 100]", "[0.0, 1.0]"},
    {"arcsinh", 1, Domain::floating, unary<SERRATE_OP_ASINH>, "The inverse hyperbolic sine", "[0]", "[0.0]"},
    {"arccosh", 1, Domain::floating, unary<SERRATE_OP_ACOSH>, "The inverse hyperbolic cosine", "[1, 0]", "[0.0, nan]"},
    {"arctanh", 1, Domain::floating, unary<SERRATE_OP_ATANH>, "The inverse hyperbolic tangent", "[0, 1]", "[0.0, inf]"},
    {"degrees", 1, Domain::floating, [](B a, B) { return a * (180 / std::numbers::pi); }, "Radians as degrees",
     "[sr.pi]", "[180.0]"},
    {"radians", 1, Domain::floating, [](B a, B) { return a * (std::numbers::pi / 180); }, "Degrees as radians", "[90]",
     "[1.5707963267948966]"},
    {"erf", 1, Domain::special, composite::erf, "The error function", "[0, 1]", "[0.0, 0.8427007929497149]"},
    {"erfc", 1, Domain::special, composite::erfc, "`1 - erf(x)`, accurate for large `x`", "[0, 10]",
     "[1.0, 2.0884875837625446e-45]"},
    {"spacing", 1, Domain::floating, composite::spacing, "The step to the next float", "[1.0]",
     "[2.220446049250313e-16]"},
    {"bitwise_count", 1, Domain::shift, composite::bitwise_count, "The number of 1 bits in `abs(x)`", "[7, -8]",
     "[3, 1]", SERRATE_UINT8},
    {"add", 2, Domain::any, [](B a, B b) { return is_bool(a) ? a | b : a + b; }, "`x1 + x2`", "[7, -7], 2", "[9, -5]"},
    {"subtract", 2, Domain::signed_only, binary<SERRATE_OP_SUBTRACT>, "`x1 - x2`", "[7, -7], 2", "[5, -9]"},
    {"multiply", 2, Domain::any, [](B a, B b) { return is_bool(a) ? a & b : a * b; }, "`x1 * x2`", "[7, -7], 2",
     "[14, -14]"},
    {"divide", 2, Domain::ratio, binary<SERRATE_OP_DIVIDE>, "`x1 / x2`", "[7, -7], 2", "[3.5, -3.5]"},
    {"floor_divide", 2, Domain::number, binary<SERRATE_OP_FLOOR_DIVIDE>, "`x1 // x2`", "[7, -7], 2", "[3, -4]"},
    {"remainder", 2, Domain::number, binary<SERRATE_OP_REMAINDER>, "`x1 % x2`, with the sign of `x2`", "[7, -7], 2",
     "[1, 1]"},
    {"fmod", 2, Domain::number, binary<SERRATE_OP_FMOD>, "The remainder with the sign of `x1`", "[7, -7], 2",
     "[1, -1]"},
    {"power", 2, Domain::number, binary<SERRATE_OP_POWER>, "`x1**x2`", "[7, -7], 2", "[49, 49]"},
    {"float_power", 2, Domain::wide, binary<SERRATE_OP_POWER>, "`x1**x2` in float64", "[2, 4], -1", "[0.5, 0.25]"},
    {"minimum", 2, Domain::any, extreme<false>, "The smaller, or NaN if either is", "[1.0, sr.nan, 3.0], 2",
     "[1.0, nan, 2.0]"},
    {"maximum", 2, Domain::any, extreme<true>, "The larger, or NaN if either is", "[1.0, sr.nan, 3.0], 2",
     "[2.0, nan, 3.0]"},
    {"fmin", 2, Domain::any, extreme_number<false>, "The smaller, skipping NaN", "[1.0, sr.nan, 3.0], 2",
     "[1.0, 2.0, 2.0]"},
    {"fmax", 2, Domain::any, extreme_number<true>, "The larger, skipping NaN", "[1.0, sr.nan, 3.0], 2",
     "[2.0, 2.0, 3.0]"},
    {"copysign", 2, Domain::floating, binary<SERRATE_OP_COPYSIGN>, "`x1` with the sign of `x2`", "5, [-2, 3]",
     "[-5.0, 5.0]"},
    {"arctan2", 2, Domain::floating, binary<SERRATE_OP_ATAN2>, "The angle of the point `(x2, x1)`", "[0, 1], [1, 0]",
     "[0.0, 1.5707963267948966]"},
    {"hypot", 2, Domain::floating, binary<SERRATE_OP_HYPOT>, "`sqrt(x1**2 + x2**2)`", "[3, 5], [4, 12]", "[5.0, 13.0]"},
    {"logaddexp", 2, Domain::floating, logaddexp, "`log(exp(x1) + exp(x2))`", "[0], -sr.inf", "[0.0]"},
    {"logaddexp2", 2, Domain::floating, composite::logaddexp2, "`log2(2**x1 + 2**x2)`", "[3], 3", "[4.0]"},
    {"ldexp", 2, Domain::scaling, composite::ldexp, "`x1 * 2**x2`", "0.75, [2, -1]", "[3.0, 0.375]"},
    {"nextafter", 2, Domain::floating, composite::nextafter, "The next float after `x1` towards `x2`", "1.0, [0, 2]",
     "[0.9999999999999999, 1.0000000000000002]"},
    {"gcd", 2, Domain::integer, composite::gcd, "The greatest common divisor", "[12, -7], 18", "[6, 1]"},
    {"lcm", 2, Domain::integer, composite::lcm, "The least common multiple", "[12, -7], 18", "[36, 126]"},
    {"heaviside", 2, Domain::floating, [](B a, B b) { return select(equal(a, 0), b, greater(sign(a, a), 0)); },
     "The step function, which is `x2` at zero", "[-2, 0, 3], 0.5", "[0.0, 0.5, 1.0]"},
    {"equal", 2, Domain::comparison, binary<SERRATE_OP_EQUAL>, "`x1 == x2`", "[1, 2, 3], 2", "[False, True, False]"},
    {"not_equal", 2, Domain::comparison, binary<SERRATE_OP_NOT_EQUAL>, "`x1 != x2`", "[1, 2, 3], 2",
     "[True, False, True]"},
    {"less", 2, Domain::comparison, binary<SERRATE_OP_LESS>, "`x1 < x2`", "[1, 2, 3], 2", "[True, False, False]"},
    {"less_equal", 2, Domain::comparison, binary<SERRATE_OP_LESS_EQUAL>, "`x1 <= x2`", "[1, 2, 3], 2",
     "[True, True, False]"},
    {"greater", 2, Domain::comparison, [](B a, B b) { return a > b; }, "`x1 > x2`", "[1, 2, 3], 2",
     "[False, False, True]"},
    {"greater_equal", 2, Domain::comparison, [](B a, B b) { return a >= b; }, "`x1 >= x2`", "[1, 2, 3], 2",
     "[False, True, True]"},
    {"bitwise_and", 2, Domain::bits, binary<SERRATE_OP_AND>, "`x1 & x2`", "[6], 3", "[2]"},
    {"bitwise_or", 2, Domain::bits, binary<SERRATE_OP_OR>, "`x1 | x2`", "[6], 3", "[7]"},
    {"bitwise_xor", 2, Domain::bits, binary<SERRATE_OP_XOR>, "`x1 ^ x2`", "[6], 3", "[5]"},
    {"left_shift", 2, Domain::shift, binary<SERRATE_OP_SHIFT_LEFT>, "`x1 << x2`", "[7, -7], 2", "[28, -28]"},
    {"right_shift", 2, Domain::shift, binary<SERRATE_OP_SHIFT_RIGHT>, "`x1 >> x2`", "[7, -7], 2", "[1, -2]"},
    {"logical_and", 2, Domain::logical, binary<SERRATE_OP_AND>, "Whether both are true", "[0, 2], 1", "[False, True]"},
    {"logical_or", 2, Domain::logical, binary<SERRATE_OP_OR>, "Whether either is true", "[0, 2], 0", "[False, True]"},
    {"logical_xor", 2, Domain::logical, binary<SERRATE_OP_XOR>, "Whether exactly one is true", "[0, 2], 1",
     "[True, False]"},
};

constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"absolute", "abs"},    {"conj", "conjugate"},  {"bitwise_not", "invert"}, {"true_divide", "divide"},
    {"rad2deg", "degrees"}, {"deg2rad", "radians"}, {"mod", "remainder"},      {"pow", "power"},
    {"asin", "arcsin"},     {"acos", "arccos"},     {"atan", "arctan"},        {"atan2", "arctan2"},
    {"asinh", "arcsinh"},   {"acosh", "arccosh"},   {"atanh", "arctanh"},      {"isnat", "isnan"}};

const std::map<std::string_view, Ufunc>& by_name() {
  static const auto table = [] {
    std::map<std::string_view, Ufunc> ufuncs;
    for (const Ufunc& ufunc : kUfuncs) ufuncs[ufunc.name] = ufunc;
    for (const auto& [synonym, original] : kSynonyms) ufuncs[synonym] = ufuncs[original];
    for (auto& [name, ufunc] : ufuncs) ufunc.called = name;
    return ufuncs;
  }();
  return table;
}

Operation as_operation(const Ufunc& ufunc) {
  const std::string_view name = ufunc.called;
  const bool is_unary = ufunc.arity == 1;
  const auto call = [name, is_unary](const Arguments& a) {
    return Object{is_unary ? apply_ufunc(name, {a.at<Array>(0)}) : apply_ufunc(name, {a.at<Array>(0), a.at<Array>(1)})};
  };
  using Parameters = std::vector<Parameter>;
  return {.name = name,
          .parameters = is_unary ? Parameters{{"x", kRows}} : Parameters{{"x1", kRows}, {"x2", kRows}},
          .returns = kLikeItsNumbers,
          .summary = name == ufunc.name ? fmt::format("{}, item by item.", ufunc.summary)
                                        : fmt::format("Another name for `{}`.", ufunc.name),
          .example = {fmt::format("sr.{}({})", name, ufunc.example_arguments), std::string(ufunc.example_result)},
          .rows = kEachItem,
          .call = call};
}

const Declare kOperations{"Ufuncs", [] {
                            std::vector<Operation> operations;
                            for (const auto& [name, ufunc] : by_name()) operations.push_back(as_operation(ufunc));
                            return operations;
                          }()};

}  // namespace

const Ufunc& find_ufunc(std::string_view name) {
  const auto found = by_name().find(name);
  if (found == by_name().end()) throw Error(ErrorKind::value, "no ufunc " + quote(name));
  return found->second;
}

}  // namespace serrate
