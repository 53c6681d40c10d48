// Histograms of several axes, binned as Boost.Histogram and Python's hist bin them.
//
//     Histogram h = hist::fill({hist::Regular{25, 0, 250}, hist::Integer{0, 8}}, {pt, num(pt)}, {.weight = weight});
#pragma once

#include <serrate/histogram.hpp>

namespace serrate::hist {

/// Which extra bins an axis has, before and after its own. A value that has no bin is dropped.
struct Flow {
  bool underflow = true;
  bool overflow = true;
};

/// Equal bins. NaN is overflow. So is `stop`, unless there is no overflow: then it is in the last bin.
struct Regular {
  std::int64_t bins = 0;
  double start = 0;
  double stop = 0;
  Flow flow = {};
};

/// Bins between increasing edges, with the same rule for NaN and for the last edge.
struct Variable {
  std::vector<double> edges;
  Flow flow = {};
};

/// A bin for each integer from `start` to `stop` - 1.
struct Integer {
  std::int64_t start = 0;
  std::int64_t stop = 0;
  Flow flow = {};
};

/// Two bins: for false or zero, and for the rest.
struct Boolean {};

/// A bin for each of these distinct integers or strings. The overflow takes all others.
struct Category {
  Value::List categories;
  bool overflow = true;
};

using Axis = std::variant<Regular, Variable, Integer, Boolean, Category>;

/// How many bins the axis has, with its flows. Throws if it is malformed.
std::int64_t extent(const Axis& axis);

struct FillOptions {
  std::optional<Array> weight = std::nullopt;
  /// If not 0, each weight is a list of this many numbers, which go to the bins of one more, last axis.
  std::int64_t cells = 0;
};

/// Counts the entries, given one array for each axis. The values and the weight are broadcast from the left, so a
/// number for each row applies to all that the row's lists hold. An entry with a missing value or weight is skipped.
///
/// The result has one bin for each combination of the axes' bins and flows, in row-major order. As with histogram(), it
/// is filled when it is first read, its sums are exact, and those of the same axes add with +.
Histogram fill(const std::vector<Axis>& axes, const std::vector<Array>& values, const FillOptions& options = {});

}  // namespace serrate::hist
