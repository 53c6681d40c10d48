// The rules for identical bits, where they differ from Awkward or go beyond it. Every backend shares the SDK, so these
// compare with values worked out apart from it.
#include <bit>
#include <cfenv>
#include <cmath>
#include <numeric>
#include <random>

#include "support.hpp"

namespace serrate {
namespace {

template <class T>
std::vector<T> items_of(const Array& x) {
  const HostBuffer buffer = std::get<HostBuffer>(to_buffers(x).buffers.at("node0-data"));
  const T* first = static_cast<const T*>(buffer.data.get());
  return {first, first + buffer.length};
}

float pairwise(const std::vector<float>& totals, std::size_t first, std::size_t count) {
  if (count == 1) return totals[first];
  const std::size_t half = std::bit_floor(count - 1);
  return pairwise(totals, first, half) + pairwise(totals, first + half, count - half);
}

// The order as docs/identical-bits.md words it.
float documented_sum(const std::vector<float>& items) {
  if (items.size() <= 64) return std::accumulate(items.begin(), items.end(), 0.F);
  std::vector<float> totals;
  for (std::size_t start = 0; start < items.size(); start += 512) {
    float lanes[32] = {};
    for (std::size_t i = start; i < std::min(items.size(), start + 512); ++i) lanes[i % 32] += items[i];
    for (int step = 16; step > 0; step /= 2) {
      for (int lane = 0; lane < step; ++lane) lanes[lane] += lanes[lane + step];
    }
    totals.push_back(lanes[0]);
  }
  return pairwise(totals, 0, totals.size());
}

std::vector<float> random_floats(std::size_t length) {
  std::mt19937 random(length);
  std::vector<float> items(length);
  for (float& item : items) item = static_cast<float>(random() >> 8) * 0x1p-24F;
  return items;
}

TEST(Sum, FollowsTheDocumentedOrder) {
  for (const std::size_t length : {1, 31, 32, 33, 64, 65, 127, 128, 129, 511, 512, 513, 1537, 3585, 100000}) {
    const std::vector<float> items = random_floats(length);
    EXPECT_EQ(sum(from_host(host_buffer(items))).to_list().get<double>(), documented_sum(items)) << length;
  }
}

TEST(Sum, MissingItemsKeepTheirPlaceInTheOrder) {
  std::vector<float> items = random_floats(2000);
  const Array x = from_host(host_buffer(items));
  for (float& item : items) item = item > 0.5F ? item : 0;
  EXPECT_EQ(sum(mask(x, x > 0.5)).to_list().get<double>(), documented_sum(items));
}

TEST(Sum, OfALongListStaysAccurate) {
  const std::vector<float> items = random_floats(10000000);
  const double exact = std::accumulate(items.begin(), items.end(), 0.0);
  EXPECT_NEAR(sum(from_host(host_buffer(items))).to_list().get<double>(), exact, exact * 0x1p-23);
}

TEST(Sum, StartsFromPositiveZero) { EXPECT_EQ(json_of("sum([[-0.0], []], axis=1)"), "[0.0, 0.0]"); }

TEST(Extremes, SkipNanAtEveryAxis) {
  const std::string x = "x = [[nan, 2.0, 1.0], [3.0, nan], [nan, nan]]\n";
  EXPECT_EQ(json_of(x + "min(x, axis=1), argmin(x, axis=1)"), R"([[1.0, 3.0, "nan"], [2, 0, 0]])");
  EXPECT_EQ(json_of(x + "max(x, axis=0), argmax(x, axis=0)"), "[[3.0, 2.0, 1.0], [1, 0, 0]]");
  EXPECT_EQ(json_of(x + "max(x), argmax(x), min(x), argmin(x)"), "[3.0, 3, 1.0, 2]");
}

TEST(Extremes, TheFirstOfEqualsWinsAndZerosTie) {
  EXPECT_EQ(json_of("x = [[-0.0, 0.0], [0.0, -0.0]]\nmax(x, axis=1), min(x, axis=1), argmax(x, axis=1)"),
            "[[-0.0, 0.0], [-0.0, 0.0], [0, 0]]");
}

TEST(Nan, ArithmeticMakesItCanonicalAndMovesKeepItsBits) {
  constexpr std::uint32_t kMarked = 0xffc01234;
  const Array x = from_host({host_buffer(std::vector{kMarked}).data, "float32", 1});
  for (const Array& computed : {x + 0, sqrt(x), -x, values_astype(values_astype(x, "float64"), "float32")}) {
    EXPECT_EQ(items_of<std::uint32_t>(computed)[0], 0x7fc00000);
  }
  for (const Array& moved : {sort(x), x[Range{.step = -1}], maximum(x, 1), where(Array(Value::List{true}), x, x + 1)}) {
    EXPECT_EQ(items_of<std::uint32_t>(moved)[0], kMarked);
  }
}

TEST(Integers, WrapAndFollowPython) {
  EXPECT_EQ(json_of("x = firsts([[7], [-7], [-2**63]])\nx // -2, x % -2, x // 0, x % 0, x // -1, x << 64, x >> 64"),
            "[[-4, 3, 4611686018427387904], [-1, -1, 0], [0, 0, 0], [0, 0, 0], [-7, 7, -9223372036854775808], "
            "[0, 0, 0], [0, -1, -1]]");
  EXPECT_EQ(json_of("values_astype([127], 'int8') + 1"), "[-128]");
  EXPECT_THAT(error_of([] { json_of("values_astype([1], 'int8') + 128"); }), HasSubstr("128 does not fit in int8"));
  EXPECT_THAT(error_of([] { json_of("2**64"); }), HasSubstr("does not fit in 64 bits"));
}

TEST(Integers, SignedAndUnsignedCompareExactly) {
  const std::string x = "x = values_astype([2**53, 2**53 + 1, 0xffffffffffffffff], 'uint64')\n";
  EXPECT_EQ(json_of(x + "x == [2**53 + 1], isin(x, [2**53 + 1, -1]), searchsorted(x, [-1, 2**53 + 1])"),
            "[[false, true, false], [false, true, false], [0, 1]]");
}

TEST(Casts, FloatsSaturateIntoIntegers) {
  EXPECT_EQ(json_of("x = [1e30, -1e30, nan, -1.9]\nvalues_astype(x, 'int8'), values_astype(x, 'uint64')"),
            "[[127, -128, 0, -1], [18446744073709551615, 0, 0, 0]]");
}

TEST(Casts, Float16RoundsOnce) {
  EXPECT_EQ(json_of("values_astype([1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-11, 65519.9, 65520, 3e-8], 'float16')"),
            R"([1.0009765625, 1.0, 65504.0, "inf", 5.960464477539063e-08])");
}

TEST(Arithmetic, IgnoresTheCallersRoundingMode) {
  const Array x = from_list(Value::List{1.0, 2.0});
  std::fesetround(FE_UPWARD);
  const std::vector<double> thirds = items_of<double>(x / 3);
  const std::vector<float> scaled = items_of<float>(values_astype(x, "float32") * 0.7);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(thirds[0], 0x1.5555555555555p-2);
  EXPECT_EQ(scaled[0], 0.7F);
}

TEST(Statistics, DoNotCancelOnALargeMean) {
  EXPECT_EQ(json_of("var([2**62 + 1, 2**62 + 3]), var([1e15 + 1, 1e15 + 2]), covar([1e15, 1e15 + 2], [3, 7])"),
            "[1.0, 0.25, 2.0]");
}

TEST(Histogram, WeightsAddExactly) {
  const Array x = from_list(Value::List{0.5, 0.5, 0.5, 1.5, 1.5, 2.5, 2.5});
  const Array w = from_list(Value::List{1e300, 1.0, -1e300, 5e-324, 5e-324, 1.0, 0x1p-53 + 0x1p-100});
  const auto fill = [&](const Range& rows) { return histogram(x[rows], {3, {{0, 3}}, w[rows]}); };
  EXPECT_EQ(fill({}).counts(), (std::vector{1.0, 1e-323, 1 + 0x1p-52}));
  EXPECT_EQ(fill({}).variances(), (std::vector{HUGE_VAL, 0.0, 1.0}));
  EXPECT_EQ(fill({2}) + fill({0, 2}), fill({.step = -1}));
  EXPECT_EQ((fill({}) + histogram(x, {3, {{0, 3}}})).counts(), (std::vector{4.0, 2.0, 3.0}));
}

TEST(Histogram, CountsFlowsAndSkipsNan) {
  EXPECT_EQ(json_of("histogram([[-1, 0, 1, None], None, [2, 3, nan, inf]], bins=2, range=(0, 2))"),
            R"({"counts": [1, 2], "edges": [0.0, 1.0, 2.0], "underflow": 1, "overflow": 2})");
}

TEST(Combinations, CostOnlyTheirOutput) {
  const Array x = unflatten(from_host(host_buffer(std::vector<int>(138, 1))), from_json("[70, 68]"));
  const Array most = combinations(x, 69);
  EXPECT_EQ(to_json(num(most)), "[70, 0]");
  EXPECT_EQ(to_json(argcombinations(x, 69).at({0, Range{-2}, "1"})), "[2, 2]");
  EXPECT_EQ(error_of([&] { combinations(x[Range{1}], 34); }), "combinations: there would be more than 2^63 results");
  EXPECT_THAT(error_of([&] { cartesian(std::vector(11, x)); }), HasSubstr("more than 2^63"));
}

}  // namespace
}  // namespace serrate
