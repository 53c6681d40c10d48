#pragma once

#include <atomic>
#include <mutex>
#include <serrate/histogram.hpp>

#include "runtime/graph/buffer.hpp"

namespace serrate {

/// The largest output of one fill: a gigabyte of counts or of limbs.
inline constexpr std::int64_t kMostSlotWords = std::int64_t{1} << 27;

/// What the copies of a histogram share: the kernel's pending output and, once that has been read, the slots.
class HistogramBins {
 public:
  /// `output` is from fill_bins().
  static Histogram waiting(std::vector<double> edges, bool weighted, const Buffer& output);
  /// Null once the histogram has been read.
  static Buffer output_of(const Histogram& histogram);
  /// Fills the histograms in one plan, and brings them to the host in one wait.
  static void fill(std::span<const Histogram> histograms);

  explicit HistogramBins(Buffer output) : output_(std::move(output)) {}
  HistogramBins(std::vector<std::int64_t> slots, bool weighted);

  bool is_filled() const { return is_filled_; }
  /// Only once filled. As the kernel gives them, with carries applied.
  const std::vector<std::int64_t>& slots() const { return slots_; }

 private:
  std::mutex mutex_;
  Buffer output_;
  std::vector<std::int64_t> slots_;
  std::atomic<bool> is_filled_{false};
};

}  // namespace serrate
