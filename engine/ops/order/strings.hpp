// Sorting and finding strings, seven bytes at a time.
#pragma once

#include "layout/content.hpp"
#include "ops/order/lookup.hpp"

namespace serrate {

/// An INT64 for each string, computed now. Within each of the packed lists, they compare as the strings do.
Buffer string_ranks(const List& strings, const ListsPtr& lists);

/// Nothing if the table is empty or has long strings, or if two of them have the same hash.
std::optional<Found> find_strings(const List& table, const List& needles);

}  // namespace serrate
