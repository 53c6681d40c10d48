// operations.hpp.
#include <serrate/operations.hpp>
#include <set>

#include "support.hpp"

// clang-format off
#define RELEASED_UNARY(X)                                                                                              \
  X(negative) X(positive) X(abs) X(absolute) X(fabs) X(sign) X(signbit) X(square) X(reciprocal) X(conjugate) X(conj)   \
  X(invert) X(bitwise_not) X(logical_not) X(isnan) X(isinf) X(isfinite) X(floor) X(ceil) X(trunc) X(rint) X(sqrt)      \
  X(cbrt) X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) X(sin) X(cos) X(tan) X(arcsin) X(arccos) X(arctan)  \
  X(sinh) X(cosh) X(tanh) X(arcsinh) X(arccosh) X(arctanh) X(degrees) X(radians) X(rad2deg) X(deg2rad) X(asin) X(acos) \
  X(atan) X(asinh) X(acosh) X(atanh)
#define RELEASED_BINARY(X)                                                                                             \
  X(add) X(subtract) X(multiply) X(divide) X(true_divide) X(floor_divide) X(remainder) X(mod) X(fmod) X(power)         \
  X(float_power) X(minimum) X(maximum) X(fmin) X(fmax) X(copysign) X(arctan2) X(hypot) X(logaddexp) X(heaviside)       \
  X(equal) X(not_equal) X(less) X(less_equal) X(greater) X(greater_equal) X(bitwise_and) X(bitwise_or) X(bitwise_xor)  \
  X(left_shift) X(right_shift) X(logical_and) X(logical_or) X(logical_xor) X(pow) X(atan2)
#define RELEASED_REDUCERS(X)                                                                                           \
  X(sum, "6") X(prod, "6") X(min, "1") X(max, "3") X(argmin, "1") X(argmax, "0") X(any, "true") X(all, "true")         \
  X(count, "3") X(count_nonzero, "3") X(ptp, "2") X(nansum, "6") X(nanprod, "6") X(nanmin, "1") X(nanmax, "3")         \
  X(nanargmin, "1") X(nanargmax, "0") X(median, "2.0")
// clang-format on

namespace released {
namespace {

using namespace serrate;
using Names = std::vector<std::string>;
constexpr std::nullopt_t kNone = std::nullopt;

Array lists() { return json("[[3, 1], [], [2]]"); }

TEST(Released, Ufuncs) {
  const Array x = json("[1, 2]");
#define CHECK(name) EXPECT_EQ(digest(serrate::name(x)), digest(apply_ufunc(#name, {x})));
  RELEASED_UNARY(CHECK)
#undef CHECK
#define CHECK(name) EXPECT_EQ(digest(serrate::name(3, x)), digest(apply_ufunc(#name, {3, x})));
  RELEASED_BINARY(CHECK)
#undef CHECK
  EXPECT_EQ(text(isnat(from_list(Value::List{Value::Time{1, "datetime64[s]"}}))), "[false]");
  static_assert(ArrayOperands<Array, int> && ArrayOperands<double, Array> && !ArrayOperands<int, int>);

  EXPECT_EQ(text(concatenate({-x, ~x, x + 1, 1 - x, x * x, x % 2, x & 1, x | 1, x ^ 1})),
            "[-1,-2,-2,-3,2,3,0,-1,1,4,1,0,1,0,1,3,0,3]");
  EXPECT_EQ(text(x / 2), "[0.5,1.0]");
  EXPECT_EQ(text(concatenate({x == 1, x != 1, x<2, x <= 2, x> 1, x >= 1})),
            "[true,false,false,true,true,false,true,true,false,true,true,true]");
}

TEST(Released, MacrosListTheirFunctions) {
#define NAME(name) #name,
#define FIRST(name, result) #name,
  const std::set<std::string> unary = {SERRATE_UNARY_UFUNCS(NAME)};
  const std::set<std::string> binary = {SERRATE_BINARY_UFUNCS(NAME)};
  const std::set<std::string> reducers = {SERRATE_REDUCERS(NAME)};
  for (const char* name : {RELEASED_UNARY(NAME) "isnat"}) EXPECT_TRUE(unary.contains(name)) << name;
  for (const char* name : {RELEASED_BINARY(NAME)}) EXPECT_TRUE(binary.contains(name)) << name;
  for (const char* name : {RELEASED_REDUCERS(FIRST)}) EXPECT_TRUE(reducers.contains(name)) << name;
#undef NAME
#undef FIRST
}

TEST(Released, Elementwise) {
  const Array x = json("[1.5, NaN]");
  const Array flags = json("[true, false]");
  const BroadcastOptions broadcast;
  EXPECT_TRUE(!broadcast.depth_limit && broadcast.left_broadcast && broadcast.right_broadcast);
  EXPECT_EQ(broadcast.broadcast_parameters_rule, "one_to_one");
  EXPECT_EQ(text(broadcast_arrays({lists(), json("[1, 2, 3]")}).at(1)), "[[1,1],[],[3]]");
  EXPECT_EQ(text(broadcast_arrays({lists(), json("[1, 2, 3]")}, {1, true, true, "none"}).at(1)), "[1,2,3]");
  EXPECT_EQ(text(where(flags, flags, json("[7, 7]"))), "[1,7]");
  EXPECT_EQ(text(where(flags, flags, json("[7, 7]"), false)), "[true,7]");
  EXPECT_EQ(text(where(flags).at(0)), "[0]");

  const CloseOptions close;
  EXPECT_TRUE(close.rtol == 1e-5 && close.atol == 1e-8 && !close.equal_nan);
  EXPECT_EQ(text(isclose(x, x)), "[true,false]");
  EXPECT_EQ(text(isclose(x, x + 1, {0, 1, true})), "[true,true]");
  const EqualOptions equality;
  EXPECT_TRUE(!equality.equal_nan && equality.dtype_exact && equality.check_parameters && equality.check_regular);
  EXPECT_FALSE(array_equal(x, x));
  EXPECT_TRUE(array_equal(x, values_astype(x, "float32"), {true, false, true, true}));
  const EqualOptions ordered{false, false, false, true};
  EXPECT_TRUE(ordered.check_regular && !ordered.check_parameters);

  EXPECT_EQ(text(serrate::round(json("[1.25]"))), "[1.0]");
  EXPECT_EQ(text(serrate::round(json("[1.25]"), 1)), "[1.2]");
  EXPECT_EQ(text(clip(lists(), Array(2), kNone)), "[[3,2],[],[2]]");
  const Array z = from_list(Value::List{std::complex<double>(1, 2)});
  EXPECT_EQ(text(serrate::real(z)) + text(serrate::imag(z)), "[1.0][2.0]");
  EXPECT_EQ(text(nan_to_num(x)), "[1.5,0.0]");
  const Array odd = json("[NaN, Infinity, -Infinity]");
  EXPECT_EQ(text(nan_to_num(odd, {1, Array(2), Array(3)})), "[1.0,2.0,3.0]");
  EXPECT_EQ(text(nan_to_num(odd, {.nan = 1, .posinf = Array(2), .neginf = Array(3)})), "[1.0,2.0,3.0]");
  EXPECT_EQ(text(nan_to_none(x)), "[1.5,null]");

  const Array unknown = json("[]");
  EXPECT_EQ(values_astype(unknown, "int8").type(), "0 * unknown");
  EXPECT_EQ(values_astype(unknown, "int8", true).type(), "0 * int8");
  EXPECT_EQ(text(zeros_like(x)) + text(ones_like(x)) + text(full_like(x, 2)), "[0.0,0.0][1.0,1.0][2.0,2.0]");
  EXPECT_EQ(zeros_like(unknown, {"int8", true}).type(), "0 * int8");
  EXPECT_EQ(ones_like(unknown, {.dtype = "int8"}).type(), "0 * unknown");
  EXPECT_EQ(full_like(unknown, 2, {.dtype = "int8", .including_unknown = true}).type(), "0 * int8");
}

TEST(Released, Reducers) {
  const Array x = lists();
#define CHECK(name, result)                  \
  EXPECT_EQ(text(serrate::name(x)), result); \
  EXPECT_EQ(serrate::name(x, {.axis = 1}).length(), 3);
  RELEASED_REDUCERS(CHECK)
#undef CHECK
  const ReduceOptions named{.axis = Axis(1), .keepdims = true, .mask_identity = false, .initial = Array(2)};
  EXPECT_EQ(text(serrate::max(x, named)), "[[3],[2],[2]]");
  EXPECT_EQ(text(serrate::max(x, ReduceOptions{1, true, false, Array(2)})), "[[3],[2],[2]]");
  EXPECT_EQ(text(quantile(x, 0.5)), "2.0");
  EXPECT_EQ(quantile(x, 0.5, {.axis = 1}).length(), 3);
  EXPECT_EQ(text(softmax(json("[[0, 0]]"))), "[[0.5,0.5]]");
  EXPECT_EQ(text(softmax(json("[[0, 0]]"), {.axis = -1})), "[[0.5,0.5]]");
  EXPECT_EQ(text(cumsum(x)), "[[3,4],[],[2]]");
  EXPECT_EQ(text(cumsum(x, kNone)), "[3,4,6]");
}

TEST(Released, Statistics) {
  const Array x = json("[[1, 3]]");
  const StatisticOptions named{.weight = kNone, .ddof = 0, .axis = 1, .keepdims = false, .mask_identity = false};
#define CHECK(result, name, ...)              \
  EXPECT_EQ(text(name(__VA_ARGS__)), result); \
  EXPECT_EQ(text(name(__VA_ARGS__, named)), "[" result "]")
  CHECK("2.0", mean, x);
  CHECK("1.0", var, x);
  CHECK("1.0", stddev, x);
  CHECK("2.0", nanmean, x);
  CHECK("1.0", nanvar, x);
  CHECK("1.0", nanstd, x);
  CHECK("5.0", moment, x, 2.0);
  CHECK("2.0", covar, x, x * 2);
  CHECK("1.0", corr, x, x * 2);
#undef CHECK
  EXPECT_EQ(text(linear_fit(x, x * 2)["slope"]), "2.0");
  EXPECT_EQ(text(linear_fit(x, x * 2, named)["slope"]), "[2.0]");
  EXPECT_EQ(text(var(x, StatisticOptions{ones_like(x), 1, 1, true, false})), "[[2.0]]");
}

TEST(Released, Lists) {
  const Array x = lists();
  const Array deep = json("[[[1], [2]], [[3], [4]]]");
  EXPECT_EQ(text(num(x)) + text(num(x, 0)), "[2,0,1]3");
  EXPECT_EQ(text(flatten(deep)) + text(flatten(deep, kNone)), "[[1],[2],[3],[4]][1,2,3,4]");
  EXPECT_EQ(text(unflatten(ravel(deep), 2)), "[[1,2],[3,4]]");
  EXPECT_EQ(text(unflatten(x, json("[1, 1, 1]"), 1)), "[[[3],[1]],[],[[2]]]");
  EXPECT_EQ(text(concatenate({json("[true]"), json("[2]")})), "[1,2]");
  EXPECT_EQ(text(concatenate({json("[[true]]"), json("[[2]]")}, 1, false)), "[[true,2]]");
  EXPECT_EQ(text(local_index(deep)) + text(local_index(x, 0)), "[[[0],[0]],[[0],[0]]][0,1,2]");
  EXPECT_EQ(to_regular(deep).type(), "2 * 2 * var * int64");
  EXPECT_EQ(from_regular(to_regular(deep, kNone)).type(), "2 * var * 1 * int64");
  EXPECT_EQ(from_regular(to_regular(deep, kNone), kNone).type(), deep.type());
  EXPECT_EQ(text(to_packed(x)), text(x));
}

TEST(Released, MissingValues) {
  const Array x = json("[[1, null], null]");
  EXPECT_EQ(text(is_none(x)) + text(is_none(x, 1)), "[false,true][[false,true],null]");
  EXPECT_EQ(text(fill_none(x, 0)) + text(fill_none(x, 0, 0)), "[[1,0],null][[1,null],0]");
  EXPECT_EQ(text(drop_none(x)) + text(drop_none(x, 0)), "[[1]][[1,null]]");
  EXPECT_EQ(text(pad_none(lists(), 1)), "[[3,1],[null],[2]]");
  EXPECT_EQ(text(pad_none(lists(), 1, 0, true)), "[[3,1]]");
  const Array flags = json("[true, false]");
  EXPECT_EQ(text(mask(flags, flags)) + text(mask(flags, flags, false)), "[true,null][null,false]");
  EXPECT_EQ(text(firsts(lists())) + text(firsts(lists(), 0)), "[3,null,2][3,1]");
  EXPECT_EQ(text(singletons(x)) + text(singletons(x, 1)), "[[[1,null]],[]][[[1],[]],null]");
}

TEST(Released, Records) {
  const Array x = json("[[1]]");
  const ZipOptions defaults;
  EXPECT_TRUE(!defaults.depth_limit && !defaults.right_broadcast && !defaults.optiontype_outside_record);
  EXPECT_TRUE(!defaults.record.fields && !defaults.record.with_name && defaults.record.parameters == "{}");
  const ZipOptions ordered{RecordOptions{Names{"a"}, "Point", "{}"}, 1, false, true};
  EXPECT_TRUE(ordered.optiontype_outside_record);
  const Array points = zip({x}, ordered);
  EXPECT_EQ(points.type(), "1 * Point[a: var * int64]");
  EXPECT_EQ(with_name(points, kNone).type(), "1 * {a: var * int64}");
  EXPECT_EQ(text(unzip(points).at(0)), "[[1]]");
  EXPECT_EQ(text(with_field(zip({x}), 2)), "[[[1,2]]]");
  EXPECT_EQ(text(without_field(with_field(points, 2, {"b"}), {"a"})), R"([{"b":2}])");
}

TEST(Released, Order) {
  const Array x = lists();
  EXPECT_EQ(text(serrate::sort(x)) + text(serrate::sort(x, {0, true})), "[[1,3],[],[2]][[2,1],[],[3]]");
  EXPECT_EQ(text(argsort(x)) + text(argsort(x, {.axis = 1, .ascending = false})), "[[1,0],[],[0]][[0,1],[],[0]]");
  EXPECT_EQ(text(serrate::unique(x)) + text(serrate::unique(x, kNone)), "[[1,3],[],[2]][1,2,3]");
  const Array keys = json("[1, 1, 2]");
  EXPECT_EQ(text(run_lengths(keys)), "[2,1]");
  EXPECT_EQ(text(group_by(json("[7, 8, 9]"), keys)), "[[7,8],[9]]");
  EXPECT_EQ(text(isin(x, keys)), "[[false,true],[],[true]]");
  EXPECT_EQ(text(searchsorted(keys, keys)) + text(searchsorted(keys, keys, "right")), "[0,0,2][2,2,3]");
}

TEST(Released, Combinatorics) {
  const Array x = json("[[7, 8]]");
  EXPECT_EQ(text(combinations(x, 2)) + text(argcombinations(x, 2)), "[[[7,8]]][[[0,1]]]");
  EXPECT_EQ(text(combinations(x, 2, {.record = {}, .replacement = true, .axis = 1})), "[[[7,7],[7,8],[8,8]]]");
  EXPECT_EQ(text(argcombinations(x, 2, CombinationOptions{{}, true, 0})), "[[0,0]]");
  const Array y = json("[[9]]");
  EXPECT_EQ(text(cartesian({x, y})) + text(argcartesian({x, y})), "[[[7,9],[8,9]]][[[0,0],[1,0]]]");
  EXPECT_EQ(text(cartesian({x, y}, {.record = {}, .axis = 1, .nested = {0}})), "[[[[7,9]],[[8,9]]]]");
  EXPECT_EQ(text(argcartesian({x, y}, CartesianOptions{{}, 0, {0}})), "[[[0,0]]]");
}

}  // namespace
}  // namespace released
