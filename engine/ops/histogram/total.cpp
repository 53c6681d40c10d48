// A total is a histogram of one bin, with the items as its weights.
#include <algorithm>
#include <cmath>
#include <serrate/sdk/histogram.hpp>
#include <serrate/total.hpp>

#include "layout/take.hpp"
#include "ops/histogram/bins.hpp"
#include "ops/traverse.hpp"
#include "runtime/graph/expression.hpp"
#include "runtime/graph/kernels.hpp"

namespace serrate {
namespace {

std::span<const std::int64_t> sum_limbs(const Histogram& sums) {
  // The underflow's slot comes first.
  return std::span(sums.state()).subspan(SERRATE_WEIGHT_LIMBS + sdk::kSumLimb, sdk::kSumLimbs);
}

}  // namespace

Total::Total(Histogram sums) : sums_(std::move(sums)) {
  if (!sums_.is_weighted() || sums_.edges() != std::vector{0.0, 1.0}) {
    throw Error(ErrorKind::value, "the histogram is not that of a total");
  }
}

double Total::value() const { return sums_.counts()[0]; }

Total Total::operator+(const Total& other) const { return Total(sums_ + other.sums_); }

bool Total::operator==(const Total& other) const {
  const double rounded = value();
  return rounded == other.value() &&
         (std::isinf(rounded) || std::ranges::equal(sum_limbs(sums_), sum_limbs(other.sums_)));
}

Total total(const Array& x) {
  const Call call("total", x);
  const Content items = all_items(call[0]);
  const auto numbers = as_numbers(without_option(items));
  if (!numbers || numbers->dtype.family != Dtype::Family::real) {
    call.fail(ErrorKind::type,
              "it needs booleans, integers or floats of one type, not " + type_of(without_option(items)));
  }
  Buffer weights = numbers->data;
  Buffer present = validity(items);
  if (numbers->dtype.is_integer() && numbers->dtype.bytes() == 8) {
    // A float64 holds each half of the integer exactly, so each item gives two weights.
    constexpr std::int64_t kLow = 0xFFFFFFFF;
    const Buffer half = iota(call.device(), items.length() * 2);
    weights = gather(weights, half >> 1) & convert(choose(equal(half & 1, 0), kLow, ~kLow), weights.dtype());
    if (present) present = gather(present, half >> 1);
  }
  const Buffer slots = filled(call.device(), 1, weights.length());
  const Buffer output = fill_bins(slots, convert(weights, SERRATE_FLOAT64), present, {1, 0, 1});
  return Total(HistogramBins::waiting({0, 1}, true, output));
}

}  // namespace serrate
