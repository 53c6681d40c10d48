// Operations on arrays, with Awkward's names, defaults and result types. docs/operations.md describes each.
//
// Every check of types and data runs at the call and throws serrate::Error; the values may be computed later. The
// operands of one call must be on one backend.
#pragma once

#include <serrate/array.hpp>
#include <string_view>

namespace serrate {

/// 0 is the outermost and -1 the innermost. No axis means all of them.
using Axis = std::optional<std::int64_t>;

// ---- Elementwise
// -----------------------------------------------------------------------------------------------------

// clang-format off
#define SERRATE_UNARY_UFUNCS(X)                                                                                       \
  X(negative) X(positive) X(abs) X(absolute) X(fabs) X(sign) X(signbit) X(square) X(reciprocal) X(conjugate) X(conj)  \
  X(invert) X(bitwise_not) X(logical_not) X(isnan) X(isinf) X(isfinite) X(floor) X(ceil) X(trunc) X(rint)             \
  X(sqrt) X(cbrt) X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sin) X(cos) X(tan) X(arcsin) X(arccos)   \
  X(arctan) X(sinh) X(cosh) X(tanh) X(arcsinh) X(arccosh) X(arctanh) X(degrees) X(radians) X(rad2deg) X(deg2rad)          \
  X(asin) X(acos) X(atan) X(asinh) X(acosh) X(atanh) X(isnat) X(erf) X(erfc) X(bitwise_count) X(spacing)
#define SERRATE_BINARY_UFUNCS(X)                                                                                      \
  X(add) X(subtract) X(multiply) X(divide) X(true_divide) X(floor_divide) X(remainder) X(mod) X(fmod) X(power)        \
  X(float_power) X(minimum) X(maximum) X(fmin) X(fmax) X(copysign) X(arctan2) X(hypot) X(logaddexp) X(heaviside)      \
  X(equal) X(not_equal) X(less) X(less_equal) X(greater) X(greater_equal) X(bitwise_and) X(bitwise_or) X(bitwise_xor) \
  X(left_shift) X(right_shift) X(logical_and) X(logical_or) X(logical_xor) X(pow) X(atan2)                        \
  X(gcd) X(lcm) X(ldexp) X(logaddexp2) X(nextafter)
// clang-format on

/// NumPy's ufunc of that name, with Awkward's broadcasting and NumPy 2's promotion.
Array apply_ufunc(std::string_view name, const std::vector<Array>& operands);

/// A literal beside an array. Functions whose names are also in <cmath> must not capture calls on plain numbers.
template <class A, class B>
concept ArrayOperands =
    (std::same_as<A, Array> ||
     std::same_as<B, Array>)&&std::convertible_to<const A&, Array>&& std::convertible_to<const B&, Array>;

#define SERRATE_UNARY(function, name) \
  template <std::same_as<Array> A>    \
  Array function(const A& x) {        \
    return apply_ufunc(name, {x});    \
  }
#define SERRATE_BINARY(function, name) \
  template <class A, class B>          \
  requires ArrayOperands<A, B> Array function(const A& x, const B& y) { return apply_ufunc(name, {x, y}); }
#define SERRATE_NAMED(name) SERRATE_UNARY(name, #name)
SERRATE_UNARY_UFUNCS(SERRATE_NAMED)
#undef SERRATE_NAMED
#define SERRATE_NAMED(name) SERRATE_BINARY(name, #name)
SERRATE_BINARY_UFUNCS(SERRATE_NAMED)
#undef SERRATE_NAMED
SERRATE_UNARY(operator-, "negative")
SERRATE_UNARY(operator~, "invert")
SERRATE_BINARY(operator+, "add")
SERRATE_BINARY(operator-, "subtract")
SERRATE_BINARY(operator*, "multiply")
SERRATE_BINARY(operator/, "divide")
SERRATE_BINARY(operator%, "remainder")
SERRATE_BINARY(operator&, "bitwise_and")
SERRATE_BINARY(operator|, "bitwise_or")
SERRATE_BINARY(operator^, "bitwise_xor")
SERRATE_BINARY(operator==, "equal")
SERRATE_BINARY(operator!=, "not_equal")
SERRATE_BINARY(operator<, "less")
SERRATE_BINARY(operator<=, "less_equal")
SERRATE_BINARY(operator>, "greater")
SERRATE_BINARY(operator>=, "greater_equal")
#undef SERRATE_UNARY
#undef SERRATE_BINARY

/// NumPy's ufuncs with two results: the mantissa and the exponent, the fractional and the whole part, and the quotient
/// and the remainder.
std::vector<Array> frexp(const Array& x);
std::vector<Array> modf(const Array& x);
std::vector<Array> divmod(const Array& x1, const Array& x2);

struct BroadcastOptions {
  std::optional<std::int64_t> depth_limit = std::nullopt;
  bool left_broadcast = true;
  bool right_broadcast = true;
  /// Which parameters the lists above the items get: "one_to_one", "intersect", "all_or_nothing" or "none".
  std::string broadcast_parameters_rule = "one_to_one";
};
std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays, const BroadcastOptions& options = {});

Array where(const Array& condition, const Array& x, const Array& y, bool mergebool = true);
/// The positions of the true items, one array for each dimension.
std::vector<Array> where(const Array& condition);

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};
Array isclose(const Array& a, const Array& b, const CloseOptions& options = {});

struct EqualOptions {
  bool equal_nan = false;
  bool dtype_exact = true;
  bool check_parameters = true;
  bool check_regular = true;
};
bool array_equal(const Array& a, const Array& b, const EqualOptions& options = {});
bool almost_equal(const Array& a, const Array& b, const CloseOptions& tolerance = {}, const EqualOptions& options = {});

Array round(const Array& x, std::int64_t decimals = 0);
Array clip(const Array& x, const std::optional<Array>& min, const std::optional<Array>& max);
Array real(const Array& x);
Array imag(const Array& x);
Array angle(const Array& x, bool deg = false);

struct NanOptions {
  Array nan = 0.0;
  std::optional<Array> posinf = std::nullopt;
  std::optional<Array> neginf = std::nullopt;
};
Array nan_to_num(const Array& x, const NanOptions& options = {});
Array nan_to_none(const Array& x);

struct FillOptions {
  std::optional<std::string> dtype = std::nullopt;
  bool including_unknown = false;
};
Array values_astype(const Array& x, const std::string& to, bool including_unknown = false);
Array zeros_like(const Array& x, const FillOptions& options = {});
Array ones_like(const Array& x, const FillOptions& options = {});
Array full_like(const Array& x, const Array& fill_value, const FillOptions& options = {});

// ---- Reducers
// --------------------------------------------------------------------------------------------------------

struct ReduceOptions {
  Axis axis = std::nullopt;
  bool keepdims = false;
  /// Whether a list with nothing to reduce gives a missing value. Each function has Awkward's default.
  std::optional<bool> mask_identity = std::nullopt;
  /// For min and max.
  std::optional<Array> initial = std::nullopt;
};

// clang-format off
#define SERRATE_REDUCERS(X)                                                                           \
  X(sum) X(prod) X(min) X(max) X(argmin) X(argmax) X(any) X(all) X(count) X(count_nonzero) X(ptp)     \
  X(nansum) X(nanprod) X(nanmin) X(nanmax) X(nanargmin) X(nanargmax) X(median)
// clang-format on
#define SERRATE_DECLARE(name) Array name(const Array& x, const ReduceOptions& options = {});
SERRATE_REDUCERS(SERRATE_DECLARE)
#undef SERRATE_DECLARE

/// `q` is a number from 0 to 1, or a flat array of them, which adds an innermost dimension.
Array quantile(const Array& x, const Array& q, const ReduceOptions& options = {});

struct StatisticOptions {
  std::optional<Array> weight = std::nullopt;
  /// For var and std.
  double ddof = 0;
  Axis axis = std::nullopt;
  bool keepdims = false;
  std::optional<bool> mask_identity = std::nullopt;
};
Array mean(const Array& x, const StatisticOptions& options = {});
Array var(const Array& x, const StatisticOptions& options = {});
/// Awkward's `std`, whose name C++ has taken.
Array stddev(const Array& x, const StatisticOptions& options = {});
Array nanmean(const Array& x, const StatisticOptions& options = {});
Array nanvar(const Array& x, const StatisticOptions& options = {});
Array nanstd(const Array& x, const StatisticOptions& options = {});
Array moment(const Array& x, double n, const StatisticOptions& options = {});
Array covar(const Array& x, const Array& y, const StatisticOptions& options = {});
Array corr(const Array& x, const Array& y, const StatisticOptions& options = {});
Array linear_fit(const Array& x, const Array& y, const StatisticOptions& options = {});
/// With no axis, along the innermost.
Array softmax(const Array& x, const ReduceOptions& options = {});
Array cumsum(const Array& x, Axis axis = -1);

// ---- Lists
// -----------------------------------------------------------------------------------------------------------

Array num(const Array& x, std::int64_t axis = 1);
Array flatten(const Array& x, Axis axis = 1);
Array ravel(const Array& x);
/// `counts` is an integer, for regular lists, or a flat array.
Array unflatten(const Array& x, const Array& counts, std::int64_t axis = 0);
Array concatenate(const std::vector<Array>& arrays, std::int64_t axis = 0, bool mergebool = true);
Array local_index(const Array& x, std::int64_t axis = -1);
Array to_regular(const Array& x, Axis axis = 1);
Array from_regular(const Array& x, Axis axis = 1);
Array to_packed(const Array& x);

// ---- Missing values
// --------------------------------------------------------------------------------------------------

Array is_none(const Array& x, std::int64_t axis = 0);
Array fill_none(const Array& x, const Array& value, Axis axis = -1);
Array drop_none(const Array& x, Axis axis = std::nullopt);
Array pad_none(const Array& x, std::int64_t target, std::int64_t axis = 1, bool clip = false);
Array mask(const Array& x, const Array& condition, bool valid_when = true);
Array firsts(const Array& x, std::int64_t axis = 1);
Array singletons(const Array& x, std::int64_t axis = 0);

// ---- Records
// ---------------------------------------------------------------------------------------------------------

/// What to call the records that an operation makes.
struct RecordOptions {
  /// With none, the records are tuples.
  std::optional<std::vector<std::string>> fields = std::nullopt;
  std::optional<std::string> with_name = std::nullopt;
  /// A JSON object.
  std::string parameters = "{}";
};

struct ZipOptions {
  RecordOptions record = {};
  std::optional<std::int64_t> depth_limit = std::nullopt;
  bool right_broadcast = false;
  bool optiontype_outside_record = false;
};
Array zip(const std::vector<Array>& arrays, const ZipOptions& options = {});
Array zip_no_broadcast(const std::vector<Array>& arrays, const RecordOptions& record = {});
std::vector<Array> unzip(const Array& x);
/// `where` is a path of names into nested records. An empty one appends a numbered field.
Array with_field(const Array& x, const Array& what, const std::vector<std::string>& where = {});
Array without_field(const Array& x, const std::vector<std::string>& where);
Array with_name(const Array& x, const std::optional<std::string>& name);

// ---- Order
// -----------------------------------------------------------------------------------------------------------

struct SortOptions {
  Axis axis = -1;
  bool ascending = true;
};
/// Always stable. NaN goes first and missing values last, in both directions.
Array sort(const Array& x, const SortOptions& options = {});
Array argsort(const Array& x, const SortOptions& options = {});
Array unique(const Array& x, Axis axis = -1);
Array run_lengths(const Array& x);
Array group_by(const Array& x, const Array& key);
Array isin(const Array& x, const Array& values);
Array searchsorted(const Array& sorted, const Array& values, const std::string& side = "left");

// ---- Combinatorics
// ---------------------------------------------------------------------------------------------------

struct CombinationOptions {
  RecordOptions record = {};
  bool replacement = false;
  std::int64_t axis = 1;
};
Array combinations(const Array& x, std::int64_t n, const CombinationOptions& options = {});
Array argcombinations(const Array& x, std::int64_t n, const CombinationOptions& options = {});

struct CartesianOptions {
  RecordOptions record = {};
  std::int64_t axis = 1;
  /// The arrays, by position, after which a new level of lists begins.
  std::vector<std::int64_t> nested = {};
};
Array cartesian(const std::vector<Array>& arrays, const CartesianOptions& options = {});
Array argcartesian(const std::vector<Array>& arrays, const CartesianOptions& options = {});

}  // namespace serrate
