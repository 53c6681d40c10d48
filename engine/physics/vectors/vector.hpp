// Records as vectors and back, and each coordinate from whichever others are stored.
#pragma once

#include <serrate/vectors.hpp>

#include "ops/call.hpp"

namespace serrate::vectors {

/// Values under the names x, y, rho, phi, z, theta, eta, t and tau, in that order.
using Coordinates = std::vector<std::pair<std::string_view, Array>>;

/// The name of the coordinate that a field holds, such as "rho" for "pt". Empty for any other field.
std::string_view coordinate_named(std::string_view field);
/// The least dimension that has the coordinate.
int dimension_of(std::string_view coordinate);

/// An array of vectors. All that it gives is float64.
struct Vector {
  /// Throws if coordinates are lacking.
  Vector(const Call& call, std::size_t which);

  bool has(std::string_view coordinate) const;
  /// A coordinate that is stored.
  const Array& operator[](std::string_view coordinate) const;

  Array x() const;
  Array y() const;
  Array rho() const;
  Array rho2() const;
  Array phi() const;
  Array z() const;
  Array theta() const;
  Array eta() const;
  Array mag() const;
  Array mag2() const;
  Array t() const;
  Array t2() const;
  Array tau() const;
  Array tau2() const;
  Array rapidity() const;

  Array records;
  std::string name;
  int dimension = 2;
  bool is_momentum = false;
  bool is_float32 = true;
  Coordinates stored;
};

/// The arguments of one formula, on one backend: first vectors, then numbers. It also makes the result.
class Operands {
 public:
  /// The name is in static storage.
  Operands(std::string_view name, const std::vector<Array>& arguments, std::size_t vector_count);

  const Call& call() const { return call_; }
  const Vector& first() const { return vectors_.front(); }
  const Vector& second() const { return vectors_.back(); }
  /// As float64.
  const Array& number(std::size_t which = 0) const { return numbers_[which]; }
  /// Throws unless the vectors' dimension lies in this range.
  void require(const Vector& v, int least, int most = 4) const;

  /// In the dtype of the result.
  Array rounded(const Array& values) const;
  /// Vectors with no other fields.
  Array made(const Coordinates& coordinates) const;
  /// The first vectors with these coordinates in the place of their own, and with their other fields. With no
  /// dimension, they keep theirs.
  Array changed(const Coordinates& coordinates, int dimension = 0) const;

 private:
  Array assemble(const Coordinates& coordinates, int dimension, bool keeps_fields) const;

  Call call_;
  std::vector<Vector> vectors_;
  std::vector<Array> numbers_;
  bool is_float32_ = true;
};

/// Whether there are records beneath its lists and options.
bool holds_records(const Array& array);
/// Whether property() computes something of that name.
bool is_property(std::string_view name);
/// A property in float64, whatever fields there are.
Array computed(const Vector& v, std::string_view name);

/// The square root of the size, with the sign of the square: how a spacelike vector's mass is written.
Array signed_root(const Array& square);
/// Zero where the numerator is, even if the denominator is too.
Array ratio(const Array& numerator, const Array& denominator);

}  // namespace serrate::vectors
