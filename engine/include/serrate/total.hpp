#pragma once

#include <serrate/histogram.hpp>

namespace serrate {

/// An exact sum, which rounds once when it is read. So any split of the data, and any order of adding the parts, give
/// the same bits. It is a cheap handle that any thread may use, and it is computed when it is first read.
class Total {
 public:
  /// Throws unless the histogram is one that histogram() below has given, or a copy of one.
  explicit Total(Histogram sums);

  /// The nearest double. It is NaN if an item was, or if there were infinities of both signs.
  double value() const;

  Total operator+(const Total& other) const;
  /// Compares the exact sums, unless they round to infinity or are NaN, which compare as doubles.
  bool operator==(const Total& other) const;

  /// The one bin that holds the sum: to materialize() it with other results, or to carry it to another process.
  const Histogram& histogram() const { return sums_; }

 private:
  Histogram sums_;
};

/// The sum of all the booleans, integers or floats in the array. Missing values are skipped. Launches no kernel yet.
Total total(const Array& x);

}  // namespace serrate
