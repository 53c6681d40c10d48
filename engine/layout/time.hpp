// Converting datetimes and timedeltas between units, as NumPy does.
#pragma once

#include "layout/content.hpp"

namespace serrate {

struct ConvertedTime {
  Primitive time;
  /// Where the new unit cannot hold the value. Null if it holds every value.
  Buffer overflows = {};
};

/// Rounds down to a coarser unit. Datetimes follow the calendar to and from months and years.
ConvertedTime convert_time(const Primitive& time, const Dtype& dtype);

/// The coarsest unit in which both can be counted, or nothing, as for spans of months and of days.
std::optional<std::string> unit_for_both(const Dtype& a, const Dtype& b);

}  // namespace serrate
