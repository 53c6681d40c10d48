// Rectangular arrays, as NumPy and DLPack see them. None of this touches Python.
#pragma once

#include <serrate/array.hpp>

#include "layout/content.hpp"

namespace serrate::python {

struct Dense {
  /// Empty for a scalar.
  std::vector<std::int64_t> shape;
  /// In row-major order, and missing wherever they or a list above them are.
  Content items;
};

/// Throws, naming the row, if lists differ in length.
Dense to_dense(const Array& array);

/// The inverse.
/// Whether the items of to_dense() are the array's own memory, so that a borrower needs no copy.
bool is_lendable(const Array& array);

Array from_dense(const Dense& dense);

/// Where the items of a strided tensor lie, in items from its first one.
class Strides {
 public:
  /// With no strides, row-major. Throws if a size is negative or the extent overflows.
  Strides(std::vector<std::int64_t> shape, const std::int64_t* strides);

  /// The stretch of memory that the tensor covers: its start is not above 0.
  std::int64_t start() const { return start_; }
  std::int64_t extent() const { return extent_; }

  /// The tensor over a buffer of that stretch, which it shares if it is row-major.
  Array over(const Buffer& stretch, const Dtype& dtype) const;

 private:
  std::vector<std::int64_t> shape_;
  std::vector<std::int64_t> strides_;
  std::int64_t count_ = 1;
  std::int64_t start_ = 0;
  std::int64_t extent_ = 1;
  bool is_row_major_ = true;
};

/// The numbers in one buffer, with the parts of a complex number side by side.
Buffer interleaved(const Primitive& numbers);

}  // namespace serrate::python
