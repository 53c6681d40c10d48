#include "ops/ufunc_table.hpp"

#include <cmath>
#include <map>
#include <numbers>
#include <serrate/error.hpp>

#include "base/text.hpp"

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
    {"negative", 1, Domain::signed_only, unary<SERRATE_OP_NEGATE>},
    {"positive", 1, Domain::signed_only, [](B a, B) { return a; }},
    {"abs", 1, Domain::any, absolute},
    {"fabs", 1, Domain::floating, absolute},
    {"sign", 1, Domain::signed_only, sign},
    {"signbit", 1, Domain::floating, [](B a, B) { return compute(SERRATE_OP_COPYSIGN, filled_like(a, 1.0), a) < 0; }},
    {"square", 1, Domain::number, binary<SERRATE_OP_MULTIPLY>},
    {"reciprocal", 1, Domain::number, reciprocal},
    {"conjugate", 1, Domain::number, [](B a, B) { return a; }},
    {"invert", 1, Domain::bits, unary<SERRATE_OP_NOT>},
    {"logical_not", 1, Domain::logical, unary<SERRATE_OP_NOT>},
    {"isnan", 1, Domain::any, binary<SERRATE_OP_NOT_EQUAL>},
    {"isinf", 1, Domain::any, [](B a, B) { return is_real(a) ? equal(absolute(a, a), kInfinity) : always(a, false); }},
    {"isfinite", 1, Domain::any, [](B a, B) { return is_real(a) ? absolute(a, a) < kInfinity : always(a, true); }},
    {"floor", 1, Domain::any, rounding<SERRATE_OP_FLOOR>},
    {"ceil", 1, Domain::any, rounding<SERRATE_OP_CEIL>},
    {"trunc", 1, Domain::any, rounding<SERRATE_OP_TRUNC>},
    {"rint", 1, Domain::floating, unary<SERRATE_OP_RINT>},
    {"sqrt", 1, Domain::floating, unary<SERRATE_OP_SQRT>},
    {"cbrt", 1, Domain::floating, unary<SERRATE_OP_CBRT>},
    {"exp", 1, Domain::floating, unary<SERRATE_OP_EXP>},
    {"exp2", 1, Domain::floating, unary<SERRATE_OP_EXP2>},
    {"expm1", 1, Domain::floating, unary<SERRATE_OP_EXPM1>},
    {"log", 1, Domain::floating, unary<SERRATE_OP_LOG>},
    {"log2", 1, Domain::floating, unary<SERRATE_OP_LOG2>},
    {"log10", 1, Domain::floating, unary<SERRATE_OP_LOG10>},
    {"log1p", 1, Domain::floating, unary<SERRATE_OP_LOG1P>},
    {"sin", 1, Domain::floating, unary<SERRATE_OP_SIN>},
    {"cos", 1, Domain::floating, unary<SERRATE_OP_COS>},
    {"tan", 1, Domain::floating, unary<SERRATE_OP_TAN>},
    {"arcsin", 1, Domain::floating, unary<SERRATE_OP_ASIN>},
    {"arccos", 1, Domain::floating, unary<SERRATE_OP_ACOS>},
    {"arctan", 1, Domain::floating, unary<SERRATE_OP_ATAN>},
    {"sinh", 1, Domain::floating, unary<SERRATE_OP_SINH>},
    {"cosh", 1, Domain::floating, unary<SERRATE_OP_COSH>},
    {"tanh", 1, Domain::floating, unary<SERRATE_OP_TANH>},
    {"arcsinh", 1, Domain::floating, unary<SERRATE_OP_ASINH>},
    {"arccosh", 1, Domain::floating, unary<SERRATE_OP_ACOSH>},
    {"arctanh", 1, Domain::floating, unary<SERRATE_OP_ATANH>},
    {"degrees", 1, Domain::floating, [](B a, B) { return a * (180 / std::numbers::pi); }},
    {"radians", 1, Domain::floating, [](B a, B) { return a * (std::numbers::pi / 180); }},
    {"add", 2, Domain::any, [](B a, B b) { return is_bool(a) ? a | b : a + b; }},
    {"subtract", 2, Domain::signed_only, binary<SERRATE_OP_SUBTRACT>},
    {"multiply", 2, Domain::any, [](B a, B b) { return is_bool(a) ? a & b : a * b; }},
    {"divide", 2, Domain::ratio, binary<SERRATE_OP_DIVIDE>},
    {"floor_divide", 2, Domain::number, binary<SERRATE_OP_FLOOR_DIVIDE>},
    {"remainder", 2, Domain::number, binary<SERRATE_OP_REMAINDER>},
    {"fmod", 2, Domain::number, binary<SERRATE_OP_FMOD>},
    {"power", 2, Domain::number, binary<SERRATE_OP_POWER>},
    {"float_power", 2, Domain::wide, binary<SERRATE_OP_POWER>},
    {"minimum", 2, Domain::any, extreme<false>},
    {"maximum", 2, Domain::any, extreme<true>},
    {"fmin", 2, Domain::any, extreme_number<false>},
    {"fmax", 2, Domain::any, extreme_number<true>},
    {"copysign", 2, Domain::floating, binary<SERRATE_OP_COPYSIGN>},
    {"arctan2", 2, Domain::floating, binary<SERRATE_OP_ATAN2>},
    {"hypot", 2, Domain::floating, binary<SERRATE_OP_HYPOT>},
    {"logaddexp", 2, Domain::floating, logaddexp},
    {"heaviside", 2, Domain::floating, [](B a, B b) { return select(equal(a, 0), b, greater(sign(a, a), 0)); }},
    {"equal", 2, Domain::comparison, binary<SERRATE_OP_EQUAL>},
    {"not_equal", 2, Domain::comparison, binary<SERRATE_OP_NOT_EQUAL>},
    {"less", 2, Domain::comparison, binary<SERRATE_OP_LESS>},
    {"less_equal", 2, Domain::comparison, binary<SERRATE_OP_LESS_EQUAL>},
    {"greater", 2, Domain::comparison, [](B a, B b) { return a > b; }},
    {"greater_equal", 2, Domain::comparison, [](B a, B b) { return a >= b; }},
    {"bitwise_and", 2, Domain::bits, binary<SERRATE_OP_AND>},
    {"bitwise_or", 2, Domain::bits, binary<SERRATE_OP_OR>},
    {"bitwise_xor", 2, Domain::bits, binary<SERRATE_OP_XOR>},
    {"left_shift", 2, Domain::shift, binary<SERRATE_OP_SHIFT_LEFT>},
    {"right_shift", 2, Domain::shift, binary<SERRATE_OP_SHIFT_RIGHT>},
    {"logical_and", 2, Domain::logical, binary<SERRATE_OP_AND>},
    {"logical_or", 2, Domain::logical, binary<SERRATE_OP_OR>},
    {"logical_xor", 2, Domain::logical, binary<SERRATE_OP_XOR>},
};

constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"absolute", "abs"},    {"conj", "conjugate"},  {"bitwise_not", "invert"}, {"true_divide", "divide"},
    {"rad2deg", "degrees"}, {"deg2rad", "radians"}, {"mod", "remainder"},      {"pow", "power"},
    {"asin", "arcsin"},     {"acos", "arccos"},     {"atan", "arctan"},        {"atan2", "arctan2"},
    {"asinh", "arcsinh"},   {"acosh", "arccosh"},   {"atanh", "arctanh"},      {"isnat", "isnan"}};

}  // namespace

const Ufunc& find_ufunc(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string_view, const Ufunc*> table;
    for (const Ufunc& ufunc : kUfuncs) table[ufunc.name] = &ufunc;
    for (const auto& [synonym, original] : kSynonyms) table[synonym] = table[original];
    return table;
  }();
  const auto found = by_name.find(name);
  if (found == by_name.end()) throw Error(ErrorKind::value, "no ufunc " + quote(name));
  return *found->second;
}

}  // namespace serrate
