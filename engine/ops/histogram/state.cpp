// Reading and adding histograms.
#include <algorithm>
#include <array>
#include <cmath>
#include <serrate/sdk/boundary.hpp>
#include <serrate/sdk/histogram.hpp>

#include "ops/histogram/bins.hpp"
#include "ops/histogram/exact_sum.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr int64_t kLimbs = SERRATE_WEIGHT_LIMBS;
constexpr int kSumExponent = -1074;

}  // namespace

Histogram::Histogram(std::vector<double> edges, bool weighted, std::shared_ptr<HistogramBins> bins)
    : edges_(std::move(edges)), weighted_(weighted), bins_(std::move(bins)) {}

Histogram::Histogram(std::vector<double> edges, bool weighted, std::vector<int64_t> slots)
    : Histogram(std::move(edges), weighted, std::make_shared<HistogramBins>(std::move(slots), weighted)) {}

Histogram Histogram::from_state(std::vector<double> edges, bool weighted, std::vector<int64_t> state) {
  if (edges.size() < 2 || state.size() != (edges.size() + 1) * (weighted ? kLimbs : 1)) {
    throw Error(ErrorKind::value, "the histogram's state does not fit its edges");
  }
  return {std::move(edges), weighted, std::move(state)};
}

const std::vector<int64_t>& Histogram::state() const {
  if (!bins_->is_filled()) HistogramBins::fill({this, 1});
  return bins_->slots();
}

bool Histogram::operator==(const Histogram& other) const {
  return edges_ == other.edges_ && weighted_ == other.weighted_ && state() == other.state();
}

double Histogram::sum(std::size_t slot) const {
  if (!weighted_) return static_cast<double>(state()[slot]);
  const sdk::DefaultFloatMode mode;
  const auto limbs = std::span(state()).subspan(slot * kLimbs, kLimbs);
  const bool up = limbs[sdk::kPositiveInfinityLimb] != 0;
  const bool down = limbs[sdk::kNegativeInfinityLimb] != 0;
  if (limbs[sdk::kNanLimb] != 0 || (up && down)) return sdk::canonical_nan<double>();
  if (up || down) return up ? HUGE_VAL : -HUGE_VAL;
  return round_limbs(limbs.subspan(sdk::kSumLimb, sdk::kSumLimbs), kSumExponent);
}

std::vector<double> Histogram::counts() const {
  std::vector<double> counts;
  for (std::size_t slot = 1; slot < edges_.size(); ++slot) counts.push_back(sum(slot));
  return counts;
}

std::vector<double> Histogram::variances() const {
  if (!weighted_) return counts();
  const sdk::DefaultFloatMode mode;
  std::vector<double> variances;
  for (std::size_t slot = 1; slot < edges_.size(); ++slot) {
    const auto limbs = std::span(state()).subspan(slot * kLimbs, kLimbs);
    const bool infinite = limbs[sdk::kPositiveInfinityLimb] != 0 || limbs[sdk::kNegativeInfinityLimb] != 0;
    variances.push_back(limbs[sdk::kNanLimb] != 0 ? sdk::canonical_nan<double>()
                        : infinite                ? HUGE_VAL
                                                  : round_limbs(limbs.subspan(sdk::kSquareLimb), 2 * kSumExponent));
  }
  return variances;
}

double Histogram::underflow() const { return sum(0); }
double Histogram::overflow() const { return sum(edges_.size()); }

// Every count becomes that many weights of 1.
Histogram Histogram::as_weighted() const {
  if (weighted_) return *this;
  const std::vector<int64_t>& counts = state();
  std::vector<int64_t> limbs(counts.size() * kLimbs);
  for (std::size_t slot = 0; slot < counts.size(); ++slot) {
    sdk::add_weight(1.0, [&](int limb, int64_t amount) {
      limbs[slot * kLimbs + limb] += amount * (counts[slot] & 0xffffffff);
      limbs[slot * kLimbs + limb + 1] += amount * (counts[slot] >> 32);
    });
  }
  return {edges_, true, std::move(limbs)};
}

Histogram Histogram::operator+(const Histogram& other) const {
  if (edges_ != other.edges_) throw Error(ErrorKind::value, "histograms with different edges cannot be added");
  HistogramBins::fill(std::array{*this, other});
  if (weighted_ != other.weighted_) return as_weighted() + other.as_weighted();
  std::vector<int64_t> slots(state().size());
  std::transform(state().begin(), state().end(), other.state().begin(), slots.begin(), std::plus());
  return {edges_, weighted_, std::move(slots)};
}

Value Histogram::to_value() const {
  const auto at = [this](std::size_t slot) { return weighted_ ? Value(sum(slot)) : Value(state()[slot]); };
  Value::List counts;
  for (std::size_t slot = 1; slot < edges_.size(); ++slot) counts.push_back(at(slot));
  Value::Record record{{"counts", counts},
                       {"edges", Value::List(edges_.begin(), edges_.end())},
                       {"underflow", at(0)},
                       {"overflow", at(edges_.size())}};
  if (weighted_) {
    const std::vector<double> squares = variances();
    record.emplace_back("variances", Value::List(squares.begin(), squares.end()));
  }
  return record;
}

}  // namespace serrate
