#include "ops/histogram/bins.hpp"

#include <algorithm>
#include <serrate/sdk/histogram.hpp>

#include "ops/histogram/exact_sum.hpp"
#include "runtime/graph/backlog.hpp"

namespace serrate {
namespace {

using std::int64_t;

void carry(std::span<int64_t> slots) {
  for (std::size_t slot = 0; slot < slots.size(); slot += SERRATE_WEIGHT_LIMBS) {
    carry_limbs(slots.subspan(slot + sdk::kSumLimb, sdk::kSumLimbs));
    carry_limbs(slots.subspan(slot + sdk::kSquareLimb, sdk::kSquareLimbs));
  }
}

// Very many weights give several outputs, end to end.
std::vector<int64_t> slots_from(const HostItems& outputs, const Histogram& histogram) {
  const auto* words = outputs.as<int64_t>();
  if (!histogram.is_weighted()) return {words, words + outputs.length};
  const int64_t size = (std::ssize(histogram.edges()) + 1) * SERRATE_WEIGHT_LIMBS;
  std::vector<int64_t> total;
  total.reserve(size);
  // Each slot is carried while it is in the cache.
  for (int64_t start = 0; start < size; start += SERRATE_WEIGHT_LIMBS) {
    total.insert(total.end(), words + start, words + start + SERRATE_WEIGHT_LIMBS);
    carry(std::span(total).last(SERRATE_WEIGHT_LIMBS));
  }
  for (int64_t start = size; start < outputs.length; start += size) {
    // Limbs that have been carried leave room for a whole output.
    std::transform(total.begin(), total.end(), words + start, total.begin(), std::plus());
    carry(total);
  }
  return total;
}

}  // namespace

HistogramBins::HistogramBins(std::vector<int64_t> slots, bool weighted) : slots_(std::move(slots)), is_filled_(true) {
  if (weighted) carry(slots_);
}

Histogram HistogramBins::waiting(std::vector<double> edges, bool weighted, const Buffer& output) {
  note_waiting(output);
  return {std::move(edges), weighted, std::make_shared<HistogramBins>(output)};
}

Buffer HistogramBins::output_of(const Histogram& histogram) {
  const std::scoped_lock lock(histogram.bins_->mutex_);
  return histogram.bins_->output_;
}

void HistogramBins::fill(std::span<const Histogram> histograms) {
  std::vector<const Histogram*> unread;
  std::vector<Buffer> outputs;
  for (const Histogram& histogram : histograms) {
    if (Buffer output = output_of(histogram)) {
      unread.push_back(&histogram);
      outputs.push_back(std::move(output));
    }
  }
  if (outputs.empty()) return;
  const std::vector<HostItems> items = read(outputs);
  for (std::size_t k = 0; k < unread.size(); ++k) {
    std::vector<int64_t> slots = slots_from(items[k], *unread[k]);
    HistogramBins& bins = *unread[k]->bins_;
    const std::scoped_lock lock(bins.mutex_);
    if (bins.is_filled_) continue;
    bins.slots_ = std::move(slots);
    bins.output_ = {};
    bins.is_filled_ = true;
  }
}

}  // namespace serrate
