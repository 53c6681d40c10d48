// Reading and adding histograms.
#include <algorithm>
#include <array>
#include <serrate/sdk/histogram.hpp>

#include "ops/histogram/bins.hpp"

namespace serrate {
namespace {

using std::int64_t;

constexpr int64_t kLimbs = SERRATE_WEIGHT_LIMBS;

std::vector<double> without_flows(const std::vector<double>& slots) { return {slots.begin() + 1, slots.end() - 1}; }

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

const std::vector<int64_t>& Histogram::state() const { return HistogramBins::slots_of(*this); }

bool Histogram::operator==(const Histogram& other) const {
  return edges_ == other.edges_ && weighted_ == other.weighted_ && state() == other.state();
}

double Histogram::sum(std::size_t slot) const {
  return weighted_ ? HistogramBins::weights_of(*this).sum(slot) : static_cast<double>(state()[slot]);
}

std::vector<double> Histogram::counts() const { return without_flows(HistogramBins::sums_of(*this)); }
std::vector<double> Histogram::variances() const { return without_flows(HistogramBins::sums_of(*this, true)); }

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
  if (weighted_)
    return HistogramBins::weighted(*this, HistogramBins::weights_of(*this) + HistogramBins::weights_of(other));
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
