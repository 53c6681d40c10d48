#include "physics/corrections/tables.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ops/order/lookup.hpp"
#include "runtime/graph/generator.hpp"

namespace serrate::corrections {
namespace {

using std::int64_t;

template <class T>
constexpr serrate_dtype kDtype = std::is_integral_v<T> ? SERRATE_INT64 : SERRATE_FLOAT64;

template <class T>
std::uint64_t word_of(T value) {
  return std::bit_cast<std::uint64_t>(value);
}

// Whether the table is 0, n, 2n, ..., as the starts of equally long rows are.
bool is_multiples(const std::vector<int64_t>& table) {
  for (int64_t k = 1; k < std::ssize(table); ++k) {
    if (table[k] % k != 0 || table[k] / k != table[1]) return false;
  }
  return table[0] == 0;
}

// Edges such as 1, 2, 3, ... or 0.25, 0.5, ... need no search, since scaling by a power of two is exact. Null for
// others.
Buffer rank_on_grid(std::span<const double> row, const Buffer& x) {
  int exponent = 0;
  const double scale = 1 / (row[1] - row[0]);
  const double first = std::floor(row[0] * scale);
  // Scaling down can turn a tiny negative number into zero, which matters unless every edge is above both.
  if ((scale < 1 && first < 1) || std::frexp(scale, &exponent) != 0.5 || std::abs(first) > 0x1p50) return {};
  for (std::size_t k = 0; k < row.size(); ++k) {
    if (row[k] * scale != first + static_cast<double>(k)) return {};
  }
  const Buffer rank = compute(SERRATE_OP_FLOOR, scale == 1 ? x : x * scale) - (first - 1);
  return convert(choose(x < row.back(), greater(rank, 0), std::ssize(row)), SERRATE_INT64);
}

// The rows are padded to one power of two, so that every item takes the same steps.
template <class T>
Buffer binary_search(const std::vector<std::span<const T>>& rows, const Buffer& which, const Buffer& x) {
  std::vector<int64_t> sizes;
  sizes.reserve(rows.size());
  for (const auto& row : rows) sizes.push_back(std::ssize(row));
  Buffer path = which;
  const int levels = std::bit_width(static_cast<std::uint64_t>(std::ranges::max(sizes)));
  for (int level = 0; level < levels; ++level) {
    const std::size_t span = std::size_t{1} << (levels - level);
    std::vector<T> pivots;
    for (const auto& row : rows) {
      for (std::size_t at = span / 2 - 1; at < span << level; at += span) {
        pivots.push_back(at < row.size() ? row[at] : std::numeric_limits<T>::max());
      }
    }
    const Buffer left = path + path;
    path = select(x < look_up(std::move(pivots), path), left, left + 1);
  }
  return lesser(path - (which << levels), look_up(std::move(sizes), which));
}

}  // namespace

template <class T>
Buffer look_up(std::vector<T> table, const Buffer& index) {
  const T first = table.at(index.constant().value_or(0));
  if (index.constant() || std::ranges::all_of(table, [first](T other) { return word_of(other) == word_of(first); })) {
    return filled(index.device(), kDtype<T>, word_of(first), index.length());
  }
  if constexpr (std::is_integral_v<T>) {
    if (is_multiples(table)) return index * table[1];
  }
  return gather(upload_literal(index.device(), host_items(std::move(table), kDtype<T>)), index);
}

template <class T>
Buffer rank_in(const std::vector<std::span<const T>>& rows, const Buffer& which, const Buffer& x) {
  const std::span<const T> row = rows[0];
  if (!std::ranges::all_of(rows, [row](auto other) { return std::ranges::equal(other, row); })) {
    return binary_search(rows, which, x);
  }
  const auto constant = [&x](int64_t value) { return filled(x.device(), value, x.length()); };
  if (row.size() <= kMostCompared) {
    Buffer rank = constant(std::ssize(row));
    for (int64_t k = std::ssize(row) - 1; k >= 0; --k) rank = choose(x < row[k], k, rank);
    return rank;
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (Buffer rank = rank_on_grid(row, x)) return rank;
    // From here on, a search takes more gathers than finding a value's cell first does.
    constexpr std::size_t kFewestInCells = 16;
    if (row.size() >= kFewestInCells && !x.constant()) return rank_among(row, x);
  }
  return binary_search<T>({row}, constant(0), x);
}

template Buffer look_up(std::vector<double>, const Buffer&);
template Buffer look_up(std::vector<int64_t>, const Buffer&);
template Buffer rank_in(const std::vector<std::span<const double>>&, const Buffer&, const Buffer&);
template Buffer rank_in(const std::vector<std::span<const int64_t>>&, const Buffer&, const Buffer&);

}  // namespace serrate::corrections
