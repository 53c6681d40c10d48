// Checks that integers and times keep their values when their dtype changes on the way.
#pragma once

#include "layout/time.hpp"
#include "ops/traverse.hpp"

namespace serrate {

/// The time, unless a live value has overflowed.
Primitive checked_time(const Call& call, const ConvertedTime& converted, const Place& place);
/// The time in another unit, with that check.
Primitive convert_exactly(const Call& call, const Primitive& time, const Dtype& dtype, const Place& place);

/// One of several contents that are about to become one array.
struct Part {
  Content content;
  /// Its live items are those that reach the result.
  Place place = {};
  /// Set for a Python number.
  const Value* literal = nullptr;
};

/// The parts, ready to be merged. Times in one position get a common unit, and a Python integer joins uint64 as uint64.
/// Fails where an integer would become a float that is not equal to it.
Contents exact_parts(const Call& call, const std::vector<Part>& parts);

}  // namespace serrate
