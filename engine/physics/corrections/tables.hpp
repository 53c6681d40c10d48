// Looking items up in tables from the host, as expressions that fuse. T is double or std::int64_t.
//
// A constant index or value is looked up at once, and gives a constant.
#pragma once

#include "runtime/graph/expression.hpp"

namespace serrate::corrections {

/// Up to this many values, comparing with each is faster than a binary search, whose steps are gathers.
inline constexpr std::size_t kMostCompared = 5;

/// table[index[i]], where every index lies in the table.
template <class T>
Buffer look_up(std::vector<T> table, const Buffer& index);

/// How many values of rows[which[i]] are at most x[i]. Each row ascends, and NaN lies above all of it.
template <class T>
Buffer rank_in(const std::vector<std::span<const T>>& rows, const Buffer& which, const Buffer& x);

}  // namespace serrate::corrections
