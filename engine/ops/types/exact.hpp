// Checks that integers and times keep their values when their dtype changes on the way.
#pragma once

#include "layout/time.hpp"
#include "ops/traverse.hpp"

namespace serrate {

/// Where 64-bit integers are not equal to their float64.
Buffer rounds_as_float(const Primitive& integers);
/// The time, unless a live value has overflowed.
Primitive checked_time(const ConvertedTime& converted, const Place& place);
/// The numbers as another dtype, with that check for times, and the same for integers that stay integers.
Primitive convert_exactly(const Primitive& numbers, const Dtype& dtype, const Place& place);

/// One of several contents that are about to become one array.
struct MergePart {
  Content content;
  /// Its live items are those that reach the result.
  Place place = {};
  /// Set for a Python number.
  const Value* literal = nullptr;
};

/// The parts, ready to be merged. A Python integer joins uint64 as uint64, and with `joins_units` times in one position
/// get a common unit. Fails where an integer would become a float that is not equal to it.
Contents exact_parts(const std::vector<MergePart>& parts, bool joins_units = true);

/// merge() and unite() after that check, for merges that the caller did not ask for. Units stay as they are.
Content merge_exactly(const Contents& parts, bool merge_bool);
Content unite_exactly(const Buffer& tags, const Contents& branches, bool merge_bool, const Parameters& parameters = {});

}  // namespace serrate
