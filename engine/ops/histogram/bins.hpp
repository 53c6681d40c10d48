#pragma once

#include <mutex>
#include <serrate/histogram.hpp>

#include "ops/histogram/weight_sums.hpp"
#include "runtime/graph/buffer.hpp"

namespace serrate {

/// The largest output of one fill: a gigabyte of counts or of limbs.
inline constexpr std::int64_t kMostSlotWords = std::int64_t{1} << 27;

/// What the copies of a histogram share: the kernel's pending output and, once that has been read, the slots.
class HistogramBins {
 public:
  /// A weighted histogram with the edges of `like`.
  static Histogram weighted(const Histogram& like, WeightSums weights);
  /// `output` is from fill_bins().
  static Histogram waiting(std::vector<double> edges, bool weighted, const Buffer& output);
  /// Null once the histogram has been read.
  static Buffer output_of(const Histogram& histogram);
  /// Fills the histograms in one plan, and brings them to the host in one wait, and one more for each large weighted
  /// one on a device.
  static void fill(std::span<const Histogram> histograms);

  // These three fill the histogram first.

  /// As the kernel gives them, with carries applied.
  static const std::vector<std::int64_t>& slots_of(const Histogram& histogram);
  /// Only for a weighted histogram.
  static const WeightSums& weights_of(const Histogram& histogram);
  /// The count or the sum of weights in each slot, or the sum of their squares.
  static std::vector<double> sums_of(const Histogram& histogram, bool of_squares = false);

  explicit HistogramBins(Buffer output) : output_(std::move(output)) {}
  explicit HistogramBins(WeightSums weights) : weights_(std::move(weights)) {}
  HistogramBins(std::vector<std::int64_t> slots, bool weighted);

 private:
  std::mutex mutex_;
  Buffer output_;
  std::optional<WeightSums> weights_;
  /// With weights, these are made only if they are asked for.
  std::vector<std::int64_t> slots_;
};

}  // namespace serrate
