#pragma once

#include <serrate/array.hpp>

namespace serrate {

class HistogramBins;

struct HistogramOptions {
  /// A number of equal bins, or increasing edges.
  std::variant<std::int64_t, std::vector<double>> bins = 10;
  /// For equal bins; by default the smallest and largest value.
  std::optional<std::pair<double, double>> range = std::nullopt;
  /// Broadcast with the values.
  std::optional<Array> weights = std::nullopt;
};

/// Counts, or sums of weights. The sums are exact and round once when read, so that any split of the data and any order
/// of adding the parts give the same bits.
///
/// Like an array, it is a cheap handle that any thread may use, and it is filled when it is first read. To fill many in
/// one plan, materialize() a Result that holds them.
class Histogram {
 public:
  const std::vector<double>& edges() const { return edges_; }
  bool is_weighted() const { return weighted_; }

  std::vector<double> counts() const;
  /// Sums of squared weights; without weights, the counts.
  std::vector<double> variances() const;
  double underflow() const;
  double overflow() const;

  /// The edges must be the same.
  Histogram operator+(const Histogram& other) const;
  bool operator==(const Histogram& other) const;

  /// {"counts", "edges", "underflow", "overflow"} and, with weights, "variances". Plain counts are integers.
  Value to_value() const;

  /// The exact sums, to carry the histogram to another process of this version of Serrate.
  const std::vector<std::int64_t>& state() const;
  /// Throws if the state does not fit the edges.
  static Histogram from_state(std::vector<double> edges, bool weighted, std::vector<std::int64_t> state);

 private:
  friend class HistogramBins;
  Histogram(std::vector<double> edges, bool weighted, std::shared_ptr<HistogramBins> bins);
  Histogram(std::vector<double> edges, bool weighted, std::vector<std::int64_t> slots);

  double sum(std::size_t slot) const;
  Histogram as_weighted() const;

  std::vector<double> edges_;
  bool weighted_;
  std::shared_ptr<HistogramBins> bins_;
};

/// Bins all numbers in the array as NumPy does on float64 values. Missing values and NaN are not counted.
/// Given edges or a range, this launches no kernel yet.
Histogram histogram(const Array& x, const HistogramOptions& options = {});

/// A plot for a terminal.
std::string to_string(const Histogram& histogram, int width = 100);

}  // namespace serrate
