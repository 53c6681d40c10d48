#include "ops/histogram/bins.hpp"

#include "runtime/device/device.hpp"
#include "runtime/graph/backlog.hpp"

namespace serrate {
namespace {

using std::int64_t;

std::size_t slot_count(const Histogram& histogram) { return histogram.edges().size() + 1; }

// Very many weights give several outputs, end to end.
WeightSums add_outputs(std::span<const int64_t> outputs, std::size_t size) {
  WeightSums total(outputs.first(size));
  for (std::size_t start = size; start < outputs.size(); start += size) {
    total = total + WeightSums(outputs.subspan(start, size));
  }
  return total;
}

// Whether to find the limbs in use on the device, which takes two kernels and a wait, and to copy only those.
// Several outputs, end to end, are copied whole.
bool is_worth_trimming(const Histogram& histogram, const Buffer& output) {
  constexpr std::size_t kFewestSlots = 1024;
  const std::size_t slots = slot_count(histogram);
  return histogram.is_weighted() && slots >= kFewestSlots && !output.device().is_host() &&
         output.length().get() == static_cast<int64_t>(slots * SERRATE_WEIGHT_LIMBS);
}

}  // namespace

HistogramBins::HistogramBins(std::vector<int64_t> slots, bool weighted) {
  if (weighted) {
    weights_.emplace(slots);
  } else {
    slots_ = std::move(slots);
  }
}

Histogram HistogramBins::weighted(const Histogram& like, WeightSums weights) {
  return {like.edges(), true, std::make_shared<HistogramBins>(std::move(weights))};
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
  std::vector<Buffer> wanted;
  for (const Histogram& histogram : histograms) {
    if (const Buffer output = output_of(histogram)) {
      unread.push_back(&histogram);
      wanted.push_back(is_worth_trimming(histogram, output) ? WeightSums::uses_of_limbs(output) : output);
    }
  }
  if (wanted.empty()) return;
  const std::vector<HostItems> items = read(wanted);
  for (std::size_t k = 0; k < unread.size(); ++k) {
    const std::span words(items[k].as<int64_t>(), items[k].length);
    HistogramBins& bins = *unread[k]->bins_;
    const std::scoped_lock lock(bins.mutex_);
    if (!bins.output_) continue;
    if (!wanted[k].is(bins.output_)) {
      bins.weights_.emplace(bins.output_, words);
    } else if (unread[k]->is_weighted()) {
      bins.weights_ = add_outputs(words, slot_count(*unread[k]) * SERRATE_WEIGHT_LIMBS);
    } else {
      bins.slots_.assign(words.begin(), words.end());
    }
    bins.output_ = {};
  }
}

const std::vector<int64_t>& HistogramBins::slots_of(const Histogram& histogram) {
  fill({&histogram, 1});
  HistogramBins& bins = *histogram.bins_;
  const std::scoped_lock lock(bins.mutex_);
  if (bins.weights_ && bins.slots_.empty()) bins.slots_ = bins.weights_->whole_slots();
  return bins.slots_;
}

const WeightSums& HistogramBins::weights_of(const Histogram& histogram) {
  fill({&histogram, 1});
  return histogram.bins_->weights_.value();
}

std::vector<double> HistogramBins::sums_of(const Histogram& histogram, bool of_squares) {
  if (!histogram.is_weighted()) {
    const std::vector<int64_t>& counts = slots_of(histogram);
    return {counts.begin(), counts.end()};
  }
  const WeightSums& weights = weights_of(histogram);
  std::vector<double> sums(slot_count(histogram));
  for (std::size_t slot = 0; slot < sums.size(); ++slot) {
    sums[slot] = of_squares ? weights.sum_of_squares(slot) : weights.sum(slot);
  }
  return sums;
}

}  // namespace serrate
