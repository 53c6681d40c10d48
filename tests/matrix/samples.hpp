// Seeded inputs for the matrix: awkward values and awkward list shapes. A seed gives the same ones on any machine.
#pragma once

#include <serrate/plugin.h>

#include <cstdint>
#include <cstring>
#include <iterator>
#include <string>
#include <vector>

namespace serrate::matrix {

/// SplitMix64, with its own distributions because the standard library's differ between implementations.
class Random {
 public:
  Random(std::uint64_t seed, const std::string& stream);

  std::uint64_t bits();
  /// From `low` to `high`, both included.
  std::int64_t between(std::int64_t low, std::int64_t high);
  /// In [0, 1).
  double uniform();
  bool chance(double probability) { return uniform() < probability; }
  std::int64_t poisson(double mean);

  template <class Items>
  auto pick(const Items& items) {
    return std::data(items)[between(0, std::ssize(items) - 1)];
  }

 private:
  std::uint64_t state_;
};

/// Items of one dtype in host memory.
struct Column {
  serrate_dtype dtype = SERRATE_INT64;
  std::vector<std::uint8_t> bytes;

  Column() = default;
  /// All zeros.
  Column(serrate_dtype type, std::int64_t length);
  template <class T>
  Column(serrate_dtype type, const std::vector<T>& items) : dtype(type), bytes(items.size() * sizeof(T)) {
    if (!items.empty()) std::memcpy(bytes.data(), items.data(), bytes.size());
  }

  bool operator==(const Column&) const = default;
  std::int64_t length() const;
  template <class T>
  T* items() {
    return reinterpret_cast<T*>(bytes.data());
  }
  template <class T>
  const T* items() const {
    return reinterpret_cast<const T*>(bytes.data());
  }
  /// An item's bytes, zero-extended.
  std::uint64_t bits(std::int64_t index) const;
  void set_bits(std::int64_t index, std::uint64_t bits);
  /// An item's value and bits, for people.
  std::string describe(std::int64_t index) const;
};

std::string dtype_name(serrate_dtype dtype);

enum class Values {
  awkward,   ///< The special values, random bits and ordinary numbers, mixed. A BOOL may be any byte.
  ordinary,  ///< Moderate numbers of both signs, whose float sum depends on its order.
  ties,      ///< A few distinct values, with both zeros, infinities and several NaNs.
  factors,   ///< Floats near 1 or -1 and odd integers, whose long products stay informative.
};

/// The bits of a dtype's special values: NaNs with payloads, zeros, infinities, subnormals, halves and extremes.
const std::vector<std::uint64_t>& special_values(serrate_dtype dtype);
Column make_values(Random& random, serrate_dtype dtype, std::int64_t length, Values kind = Values::awkward);
/// BOOLs that are 1 with the given probability, otherwise 0.
Column make_flags(Random& random, std::int64_t length, double probability);
Column make_integers(Random& random, std::int64_t length, std::int64_t low, std::int64_t high);

/// A division of items into lists.
struct Shape {
  std::int64_t length = 0;
  std::vector<std::int64_t> offsets;  ///< Empty for one list of all items, which the ABI gives null offsets.

  std::int64_t count() const { return offsets.empty() ? 1 : std::ssize(offsets) - 1; }
};

/// The names that make_shape takes. Those that begin with "flat" have no offsets.
std::vector<std::string> shape_names();
/// Up to about 400,000 items times `scale`. Shapes that aim at thresholds ignore the scale.
Shape make_shape(Random& random, const std::string& name, double scale = 1);
Shape shape_of_counts(const std::vector<std::int64_t>& counts);
/// Exactly `length` items in lists of mixed lengths.
Shape divide_randomly(Random& random, std::int64_t length);

}  // namespace serrate::matrix
